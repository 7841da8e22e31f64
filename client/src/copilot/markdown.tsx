// Renders a model's reply as Markdown.
//
// A model repeats what it has read, including text that an attacker wrote. So HTML is shown as text,
// an image is never fetched because its address could carry data away, and a link that could do so
// says where it leads.

import { type ReactNode, memo } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import remarkGfm from "remark-gfm";

import { Boundary } from "./boundary.tsx";

const PLUGINS = [remarkGfm];

const COMPONENTS: Components = {
  a: Link,
  img: ({ alt }) => alt,
  // The box of a task list is not a control.
  input: ({ checked }) => (checked ? "☑" : "☐"),
  table: ({ children }) => (
    <div className="enact-table" role="group" tabIndex={0}>
      <table>{children}</table>
    </div>
  ),
  // A reply's headings must not become part of the page's outline.
  ...Object.fromEntries(["h1", "h2", "h3", "h4", "h5", "h6"].map((tag) => [tag, Heading])),
};

interface Props {
  text: string;
  /** The heading of the footnotes. */
  footnotes: string;
}

export const Markdown = memo(function Markdown({ text, footnotes }: Props): ReactNode {
  return (
    <div className="enact-words enact-markdown" dir="auto">
      {/* Very deep nesting overflows the parser's stack. */}
      <Boundary fallback={<p>{text}</p>}>
        <ReactMarkdown
          remarkPlugins={PLUGINS}
          remarkRehypeOptions={{ footnoteLabel: footnotes, footnoteBackContent: "" }}
          components={COMPONENTS}
        >
          {text}
        </ReactMarkdown>
      </Boundary>
    </div>
  );
});

function Heading({ children }: { children?: ReactNode }): ReactNode {
  return (
    <p className="enact-heading">
      <strong>{children}</strong>
    </p>
  );
}

function Link({ href, children }: { href?: string | undefined; children?: ReactNode }): ReactNode {
  const url = safeUrl(href);
  if (!url || !children) return children;

  // A query string can make one of the app's own routes redirect to another site, as OAuth does.
  if (url.origin === location.origin) {
    return (
      <>
        <a href={url.href}>{children}</a>
        {url.search !== "" && <Destination text={url.pathname + url.search} />}
      </>
    );
  }

  const destination = url.protocol === "mailto:" ? url.pathname : url.host;
  const isSpelledOut = children === destination || (children === href && url.username === "");
  return (
    <>
      <a href={url.href} target="_blank" rel="noopener noreferrer nofollow">
        {children}
      </a>
      {!isSpelledOut && <Destination text={destination} />}
    </>
  );
}

function Destination({ text }: { text: string }): ReactNode {
  return (
    <>
      {" "}
      <bdi className="enact-hint">({text})</bdi>
    </>
  );
}

/** Returns the address of a link, if it leads to a web page or an email address. */
function safeUrl(href: string | undefined): URL | undefined {
  if (!href || href.startsWith("#") || !URL.canParse(href, location.href)) return undefined;

  const url = new URL(href, location.href);
  return ["http:", "https:", "mailto:"].includes(url.protocol) ? url : undefined;
}
