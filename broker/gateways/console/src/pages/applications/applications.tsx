import { useState } from "preact/hooks";
import type { PageLocation } from "../../session/location";
import { useMayChange, useNode } from "../../session/session";
import { Input } from "../../ui/fields";
import { Card, Page } from "../../ui/layout";
import { ApplicationDetail } from "./detail";
import { SettingsButton } from "./settings_form";
import { ApplicationTable } from "./table";

function ApplicationList() {
  const { status } = useNode();
  const mayChange = useMayChange();
  const [filter, setFilter] = useState("");
  const wanted = filter.trim().toLowerCase();
  const applications = status.applications.filter(({ settings }) =>
    settings.name.toLowerCase().includes(wanted),
  );
  return (
    <Page
      title="Applications"
      lead={`The receivers on ${status.node}, each with its own queue.`}
      actions={mayChange && <SettingsButton />}
    >
      {status.applications.length > 0 && (
        <div class="toolbar short">
          <Input label="Filter by name" type="search" onInput={setFilter} />
        </div>
      )}
      <Card>
        <ApplicationTable applications={applications} filtered={!!wanted} />
      </Card>
    </Page>
  );
}

export function Applications({ place }: { place: PageLocation }) {
  return place.item ? (
    <ApplicationDetail name={place.item} show={place.parameters.get("show")} />
  ) : (
    <ApplicationList />
  );
}
