import "@fontsource-variable/inter";
import "./styles/base.css";
import "./styles/shell.css";
import "./styles/board.css";
import "./styles/move-all.css";
import "./styles/editor.css";
import "./styles/history.css";
import "./styles/copilot.css";
import "./styles/settings.css";
import "./styles/inbox.css";

import { QueryCache, QueryClient, QueryClientProvider } from "@tanstack/react-query";
import { ActionError } from "enact-client";
import { invalidateOnTouch } from "enact-client/query";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";

import { App } from "./app.tsx";
import { ErrorBoundary } from "./error-boundary.tsx";
import { signInIfAsked } from "./session.ts";

/** How long to wait before repeating a read that failed because of an outage, in milliseconds. */
const RETRY_AFTER = 3_000;

// With `networkMode: "always"`, a request fails visibly while the browser is offline, instead of
// being queued for later.
const client = new QueryClient({
  queryCache: new QueryCache({ onError: signInIfAsked }),
  defaultOptions: {
    queries: {
      networkMode: "always",
      retry: false,
      refetchOnReconnect: true,
      refetchInterval: ({ state }) => isOutage(state.error) && RETRY_AFTER,
    },
    mutations: { networkMode: "always" },
  },
});
invalidateOnTouch(client);

// A page that the Back button restores from memory may belong to someone who has since signed out.
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted) return;
  document.body.replaceChildren();
  location.reload();
});

createRoot(document.querySelector("#root")!).render(
  <StrictMode>
    <QueryClientProvider client={client}>
      <ErrorBoundary message="The board could not be shown.">
        <App />
      </ErrorBoundary>
    </QueryClientProvider>
  </StrictMode>,
);

function isOutage(error: Error | null): boolean {
  return error instanceof ActionError && (error.status === 0 || error.status >= 500);
}
