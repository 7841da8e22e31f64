// An error boundary, which keeps a failure inside one part of the panel.

import { Component, type ReactNode } from "react";

interface Props {
  /** What to show if rendering the children fails. */
  fallback: ReactNode;
  children: ReactNode;
}

export class Boundary extends Component<Props, { hasFailed: boolean }> {
  override state = { hasFailed: false };

  static getDerivedStateFromError(): { hasFailed: boolean } {
    return { hasFailed: true };
  }

  override render(): ReactNode {
    return this.state.hasFailed ? this.props.fallback : this.props.children;
  }
}
