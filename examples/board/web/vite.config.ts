import { defineConfig } from "vite";

export default defineConfig({
  // `enact-client` is a link, and would otherwise bring the copies that its own tests use.
  resolve: { dedupe: ["react", "ai", "zod"] },
  build: {
    // The page's content security policy allows no font in a `data:` URL.
    assetsInlineLimit: 0,
    // "use client" means nothing to a page that no server renders.
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
});
