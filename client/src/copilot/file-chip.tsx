// Shows one attached file by its name, with a thumbnail if it is an image.

import { type ReactNode, useState } from "react";

import { Icon } from "./icon.tsx";

interface Props {
  name: string;
  mediaType: string;
  url: string | undefined;
  /** What to show below the name. */
  hint?: string | undefined;
}

const THUMBNAIL_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

export function FileChip({ name, mediaType, url, hint }: Props): ReactNode {
  const [hasFailed, setFailed] = useState(false);
  const hasThumbnail = url && THUMBNAIL_TYPES.includes(mediaType) && !hasFailed;

  return (
    <>
      <span className="enact-thumbnail">
        {/* Downloads have a rate limit, so an image is loaded only when it is about to be seen. */}
        {hasThumbnail ? <img loading="lazy" src={url} alt="" onError={() => setFailed(true)} /> : <Icon name="file" />}
      </span>
      <span className="enact-file-name" title={name}>
        <bdi>{name}</bdi>
        {hint && <span className="enact-hint">{hint}</span>}
      </span>
    </>
  );
}
