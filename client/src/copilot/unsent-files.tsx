// Shows the files that wait in the box, and why others were not attached.

import { type ReactNode, use } from "react";

import { type FileRefusal, describeRefusal, formatSize } from "./file-checks.ts";
import { FileChip } from "./file-chip.tsx";
import { type AttachedFile, isRead } from "./file-tray.ts";
import { Icon } from "./icon.tsx";
import { SettingsContext } from "./settings.ts";

interface Props {
  files: readonly AttachedFile[];
  refusals: readonly FileRefusal[];
  onRemove: (file: AttachedFile) => void;
}

export function UnsentFiles({ files, refusals, onRemove }: Props): ReactNode {
  const { texts, locale } = use(SettingsContext);
  const summary = files.length > 0 ? texts.attachedFiles(files.length) : "";

  return (
    <>
      <span className="enact-unseen" role="status">
        {summary}
      </span>
      {refusals.length > 0 && (
        <div className="enact-refusals enact-error" role="alert" tabIndex={0}>
          {refusals.map((refusal, place) => (
            <p key={place}>{describeRefusal(refusal, texts, locale)}</p>
          ))}
        </div>
      )}
      {files.length > 0 && (
        <ul className="enact-files" aria-label={summary}>
          {files.map((file) => (
            <li key={file.id} className="enact-file" aria-busy={!isRead(file)}>
              <FileChip
                name={file.name}
                mediaType={file.mediaType}
                url={file.url}
                hint={formatSize(file.size, locale)}
              />
              <button
                type="button"
                className="enact-icon-button"
                title={texts.removeFile(file.name)}
                aria-label={texts.removeFile(file.name)}
                onClick={() => onRemove(file)}
              >
                <Icon name="close" />
              </button>
            </li>
          ))}
        </ul>
      )}
    </>
  );
}
