import "@fontsource-variable/inter";
import "./styles/base.css";
import "./styles/shell.css";
import "./styles/board.css";
import "./styles/copilot.css";
import "./styles/parts.css";
import "./styles/settings.css";

import { MutationCache, QueryCache, QueryClient, QueryClientProvider } from "@tanstack/react-query";
import { invalidateOnTouch } from "enact-client/query";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";

import { App } from "./app.tsx";
import { signInIfAsked } from "./session.ts";

const client = new QueryClient({
  queryCache: new QueryCache({ onError: signInIfAsked }),
  mutationCache: new MutationCache({ onError: signInIfAsked }),
  // When the browser is offline, a write should fail visibly instead of being queued for later.
  defaultOptions: { queries: { retry: false }, mutations: { networkMode: "always" } },
});
invalidateOnTouch(client);

createRoot(document.querySelector("#root")!).render(
  <StrictMode>
    <QueryClientProvider client={client}>
      <App />
    </QueryClientProvider>
  </StrictMode>,
);
