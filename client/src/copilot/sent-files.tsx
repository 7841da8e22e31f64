// Shows the files of a message, each as a link that downloads it.

import { type ReactNode, use } from "react";

import type { Message } from "../messages.ts";
import { withoutBasePath } from "../uri.ts";
import { FileChip } from "./file-chip.tsx";
import { SettingsContext } from "./settings.ts";

export function SentFiles({ files }: { files: NonNullable<Message["files"]> }): ReactNode {
  const { texts, baseUrl = "" } = use(SettingsContext);

  return (
    <ul className="enact-files" aria-label={texts.attachedFiles(files.length)}>
      {files.map(({ name, mediaType, url }, place) => {
        const address = url?.startsWith("/") ? baseUrl.replace(/\/$/, "") + withoutBasePath(url, baseUrl) : url;
        return (
          <li key={place}>
            <a className="enact-file" href={address} download={name}>
              <FileChip name={name} mediaType={mediaType} url={address} />
            </a>
          </li>
        );
      })}
    </ul>
  );
}
