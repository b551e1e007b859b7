import { useState } from "preact/hooks";
import { listServices } from "../../api/calls";
import { BUILT_IN_SERVICE, type Catalogue, type Method, type Service } from "../../api/types";
import { useLoad } from "../../session/loading";
import { go, type PageLocation } from "../../session/location";
import { useIdentity } from "../../session/session";
import { printable } from "../../text/bytes";
import { Button } from "../../ui/button";
import { Select } from "../../ui/fields";
import { Badge, Card, Page } from "../../ui/layout";
import { Await, Empty } from "../../ui/states";
import { CallDialog } from "./call_dialog";
import { TypeDocs } from "./type_docs";

const MOST_AT_ONCE = 20;
const RELOAD_EVERY_MS = 5000;

function MethodDocs({
  catalogue,
  service,
  method,
}: {
  catalogue: Catalogue;
  service: string;
  method: Method;
}) {
  const [calling, setCalling] = useState(false);
  const mayCall = useIdentity().role !== "reader" && !method.client_streaming;
  return (
    <li class="method" aria-label={method.name}>
      <div>
        <div class="row">
          <h3>{method.name}</h3>
          <Badge tone={method.delivery === "direct" ? "neutral" : "accent"}>{method.delivery}</Badge>
          {method.streaming && <Badge>streaming</Badge>}
          {method.workflow && <Badge>workflow</Badge>}
          {method.signal && <Badge>signal</Badge>}
          {method.one_way && <Badge>one-way</Badge>}
        </div>
        <p class="comment">{method.comment}</p>
        <details>
          <summary>
            <code>
              {method.request}
              {!method.one_way && ` → ${method.response}`}
            </code>
          </summary>
          <TypeDocs catalogue={catalogue} roots={[method.request, method.response]} />
        </details>
      </div>
      {mayCall && (
        <Button icon="play" onClick={() => setCalling(true)}>
          Call
        </Button>
      )}
      {calling && mayCall && (
        <CallDialog
          catalogue={catalogue}
          service={service}
          method={method}
          onClose={() => setCalling(false)}
        />
      )}
    </li>
  );
}

function ServiceDocs({
  catalogue,
  service: { name, version, comment, methods },
}: {
  catalogue: Catalogue;
  service: Service;
}) {
  return (
    <Card
      title={name}
      actions={
        <>
          {version && <Badge>{printable(version)}</Badge>}
          <span class="muted">{catalogue.address}</span>
        </>
      }
    >
      {comment && <p class="padded comment">{comment}</p>}
      <ul>
        {methods.map((method) => (
          <MethodDocs key={method.name} catalogue={catalogue} service={name} method={method} />
        ))}
      </ul>
    </Card>
  );
}

function Catalogues({ all, address }: { all: Catalogue[]; address: string }) {
  if (all.length === 0) {
    return (
      <Card>
        <Empty icon="code" title="No services yet">
          Once an instance has hosted a service, its methods and their comments appear here.
        </Empty>
      </Card>
    );
  }
  const shown = address ? all.filter((each) => each.address === address) : all.slice(0, MOST_AT_ONCE);
  const everything = all.length > MOST_AT_ONCE ? `The first ${MOST_AT_ONCE}` : "All";
  return (
    <>
      <div class="toolbar short">
        <Select
          label="Application"
          choices={[["", everything], ...all.map((each) => each.address)]}
          chosen={address}
          onChange={(chosen) => go("services", chosen)}
        />
      </div>
      {shown.length === 0 && (
        <Empty icon="code" title="No such application">
          “{address}” hosts no service that you may see.
        </Empty>
      )}
      {shown.flatMap((catalogue) =>
        catalogue.services
          .filter(({ name }) => address || name !== BUILT_IN_SERVICE)
          .map((service) => (
            <ServiceDocs
              key={`${catalogue.address} ${service.name}`}
              catalogue={catalogue}
              service={service}
            />
          )),
      )}
    </>
  );
}

export function Services({ place }: { place: PageLocation }) {
  const loaded = useLoad(listServices, RELOAD_EVERY_MS);
  return (
    <Page title="Services" lead="What the network's applications host, from their own .proto files.">
      <Await loaded={loaded}>{(all) => <Catalogues all={all} address={place.item} />}</Await>
    </Page>
  );
}
