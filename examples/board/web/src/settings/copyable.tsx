import { useMutation } from "@tanstack/react-query";
import { Check, Copy } from "lucide-react";
import { type ReactNode, useId } from "react";

import { Problem } from "../problem.tsx";

export function Copyable({
  label,
  text,
  autoFocus = false,
}: {
  label: string;
  text: string;
  autoFocus?: boolean;
}): ReactNode {
  const id = useId();
  const copy = useMutation({ mutationFn: () => navigator.clipboard.writeText(text) });
  return (
    <div className="inline">
      <div className="field">
        <label htmlFor={id}>{label}</label>
        <input
          id={id}
          className="code"
          readOnly
          autoFocus={autoFocus}
          value={text}
          onFocus={(event) => event.target.select()}
        />
      </div>
      <button aria-live="polite" onClick={() => copy.mutate()}>
        {copy.isSuccess ? <Check /> : <Copy />} {copy.isSuccess ? "Copied" : "Copy"}
      </button>
      <Problem error={copy.error} />
    </div>
  );
}
