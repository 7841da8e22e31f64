server:
  # A tool answers with text and structured content only.
  - tools-call-image
  - tools-call-audio
  - tools-call-embedded-resource
  - tools-call-mixed-content
  # There are no sessions and no streams, so nothing is sent but a request's one answer.
  - logging-set-level
  - resources-subscribe
  - resources-unsubscribe
  - server-sse-multiple-streams
  - tools-call-with-logging
  - tools-call-with-progress
  - tools-call-sampling
  # On this version a form needs a stream. Such a client gets a message that names the fields.
  - tools-call-elicitation
  - elicitation-sep1034-defaults
  - elicitation-sep1330-enums
