import { defineConfig } from "vite";

export default defineConfig({
  // With relative URLs for its assets, one build of the page works under any path prefix.
  base: "./",
  // `enact-client` is a symlinked package. Without this, it would bring in the copies of these
  // packages that its own tests use.
  resolve: { dedupe: ["react", "react-markdown", "remark-gfm", "ai", "zod"] },
  build: {
    // The page's content security policy allows no font in a `data:` URL.
    assetsInlineLimit: 0,
    // "use client" has no effect without server rendering, so silence the warning about it.
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
});
