// Uses the package's entry points, as an app that has installed the tarball would.

import { useChat } from "@ai-sdk/react";
import { QueryClient, useQuery } from "@tanstack/react-query";
import { readMessages } from "enact-client";
import { createCopilot } from "enact-client/ai-sdk";
import { actionQuery, invalidateOnTouch } from "enact-client/query";
import { DataTable, useAction } from "enact-client/react";
import type { ReactNode } from "react";
import { createRoot } from "react-dom/client";

import { createTask, updateProfile, workload } from "./actions.ts";

const params = { team: "acme" };
const client = new QueryClient();
invalidateOnTouch(client);

function App(): ReactNode {
  const { data } = useQuery(actionQuery(workload, {}, { params }), client);
  const add = useAction(createTask, { params });
  const moved = useAction(updateProfile, { baseUrl: "/moved" });
  const chat = useChat(createCopilot("/teams/acme/copilot").options);
  return (
    <>
      {data && <DataTable table={data} locale="en" />}
      <button onClick={() => add.call({ title: "From a fresh app", points: 100 })}>Add</button>
      <button onClick={() => chat.sendMessage({ text: "Hello" })}>Chat</button>
      <button onClick={() => moved.call({ name: "A" })}>Call a route that has moved</button>
      {readMessages(chat.messages)[1]?.items[0]?.type === "text" && <p>The copilot answered</p>}
      {moved.error && <p role="alert">{moved.error.name}</p>}
    </>
  );
}

createRoot(document.querySelector("main")!).render(<App />);
