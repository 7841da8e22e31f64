import { useChat } from "@ai-sdk/react";
import { useMutation } from "@tanstack/react-query";
import { type FormValues, readMessages, uri } from "enact-client";
import { createCopilot } from "enact-client/ai-sdk";
import { Sparkles, SquarePen } from "lucide-react";
import { type ReactNode, useEffect, useEffectEvent, useRef } from "react";

import { Problem } from "../problem.tsx";
import { type Team, signInIfAsked } from "../session.ts";
import { Composer } from "./composer.tsx";
import { Prompts } from "./prompts.tsx";
import { Transcript } from "./transcript.tsx";
import { Welcome } from "./welcome.tsx";

export default function Panel({ team, tour }: { team: Team; tour: string[] | null }): ReactNode {
  const copilot = createCopilot(uri("/teams/{team}/copilot", { team: team.slug }));
  const chat = useChat({ ...copilot.options, onError: signInIfAsked });
  const box = useRef<HTMLTextAreaElement>(null);

  // Loading, stopping and clearing share one mutation, so that only the latest error is shown.
  const chore = useMutation({ mutationFn: (work: () => Promise<void>) => work(), onSuccess: () => chat.clearError() });
  const load = (signal?: AbortSignal): void => chore.mutate(() => copilot.load(chat, signal));
  const loadAtFirst = useEffectEvent(load);
  useEffect(() => {
    const mounted = new AbortController();
    loadAtFirst(mounted.signal);
    return () => mounted.abort();
  }, []);

  const messages = readMessages(chat.messages);
  const isRunning = chat.status === "submitted" || chat.status === "streaming";
  const isReady = !isRunning && !chore.isPending;
  const error = chore.error ?? chat.error;

  /**
   * Moves the focus to the text box, because the pressed button is about to be removed. This is
   * skipped on touch screens, where focusing the box would open the keyboard.
   */
  function keepTheFocus(): void {
    if (matchMedia("(hover: hover)").matches) box.current?.focus();
  }

  function send(text: string): void {
    keepTheFocus();
    chore.reset();
    void chat.sendMessage({ text });
  }

  async function answer(id: string, given: boolean | FormValues): Promise<void> {
    await copilot.answer(chat, id, given);
    keepTheFocus();
  }

  return (
    <section className="copilot" aria-labelledby="copilot" aria-busy={chore.isPending}>
      <div className="heading">
        <Sparkles />
        <h2 id="copilot">Copilot</h2>
        {tour && <span className="chip">Scripted tour · no model is set</span>}
        <button
          className="icon"
          title="New conversation"
          disabled={isRunning}
          onClick={() => chore.mutate(() => copilot.clear(chat))}
        >
          <SquarePen />
        </button>
      </div>
      <Transcript team={team} messages={messages} isRunning={isRunning} onAnswer={answer}>
        {messages.length === 0 && chore.isSuccess && <Welcome team={team} isScripted={!!tour} />}
        {error && (
          <div className="failure">
            <Problem error={error} />
            <button onClick={() => load()}>Reload the conversation</button>
          </div>
        )}
      </Transcript>
      {isReady && (chore.isSuccess || messages.length > 0) && (
        <Prompts tour={tour} messages={messages} onChoose={send} />
      )}
      <Composer
        box={box}
        isReady={isReady}
        onSend={send}
        onStop={isRunning ? () => chore.mutate(copilot.stop) : undefined}
      />
    </section>
  );
}
