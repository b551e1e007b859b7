import { catalogueOf, listServices } from "../../api/calls";
import type { WorkflowHost } from "../../api/workflows";
import { useLoad } from "../../session/loading";
import { exampleOf } from "../services/example";

/** The application's workflows, and its signals with an example of each. Both are empty until they have loaded. */
export function useWorkflowMethods({ application, node }: WorkflowHost) {
  const loaded = useLoad(listServices);
  const catalogue = catalogueOf(loaded.value, application, node);
  if (!catalogue) return { loaded, workflows: [], signals: [] };
  const methods = catalogue.services.flatMap((service) =>
    service.methods.map((method) => ({ ...method, name: `${service.name}/${method.name}` })),
  );
  // The broker sets the key field.
  const withoutKey = (type: string) => {
    const keyField = catalogue.types[type]?.fields.find(({ key }) => key)?.name ?? "";
    return { ...(exampleOf(catalogue, type) as object), [keyField]: undefined };
  };
  return {
    loaded,
    workflows: methods.filter(({ workflow }) => workflow).map(({ name }) => name),
    signals: methods
      .filter(({ signal }) => signal)
      .map(({ name, request }) => ({ name, example: JSON.stringify(withoutKey(request), null, 2) })),
  };
}
