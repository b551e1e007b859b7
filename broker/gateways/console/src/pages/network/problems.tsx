// What is wrong with the network, beyond a link that is down.
import { href } from "../../session/location";
import { useMayChange, useNode } from "../../session/session";
import { counted, total } from "../../text/quantities";
import { Alert } from "../../ui/states";
import { AllowCarryingButton, LinkButton } from "./changes";
import { leafProblems } from "./links";

const MOST_SHOWN = 8;

function StrandedMessages() {
  const stranded = useNode().status.transits.filter(
    ({ next_node, messages }) => !next_node && Number(messages) > 0,
  );
  if (stranded.length === 0) return null;
  const names = stranded.slice(0, MOST_SHOWN).map(({ name }) => name);
  const amount = total(stranded, ({ messages }) => messages);
  const show = (
    <a class="button" href={href("queues")}>
      Show queues
    </a>
  );
  return (
    <Alert tone="warn" action={show}>
      {counted(amount, "message")} with no path to go by: {names.join(", ")}
    </Alert>
  );
}

export function NetworkProblems() {
  const { status } = useNode();
  const mayChange = useMayChange();
  return (
    <>
      <StrandedMessages />
      {status.refused_nodes.slice(0, MOST_SHOWN).map((node) => (
        <Alert
          key={node}
          tone="warn"
          title={`${node} dials ${status.node}, and is refused`}
          action={mayChange && <LinkButton to={node} text={`Link ${node}`} />}
        >
          Only {node} declares this link. Link it here too, or unlink it there.
        </Alert>
      ))}
      {leafProblems(status)
        .slice(0, MOST_SHOWN)
        .map((problem) => (
          <Alert
            key={`${problem.at} ${problem.leaf}`}
            tone="warn"
            title={`${problem.at} takes ${problem.leaf} for a leaf`}
            action={mayChange && <AllowCarryingButton problem={problem} />}
          >
            So no message passes through {problem.leaf} between {problem.at} and{" "}
            {problem.beyond.slice(0, MOST_SHOWN).join(", ")}.
          </Alert>
        ))}
    </>
  );
}
