// Import this before React, which looks for a document when it loads.

import { after } from "node:test";

import { GlobalRegistrator } from "@happy-dom/global-registrator";

import { ORIGIN } from "./page.ts";

GlobalRegistrator.register({ url: `${ORIGIN}/page` });
after(() => GlobalRegistrator.unregister());
