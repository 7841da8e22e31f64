import { Component, type ReactNode } from "react";

interface Props {
  /** What to say in place of the children. */
  message: string;
  children: ReactNode;
}

/**
 * Shows a message if its children fail to load or to render. Without a boundary, React would remove
 * the whole page.
 */
export class ErrorBoundary extends Component<Props, { hasFailed: boolean }> {
  override state = { hasFailed: false };

  static getDerivedStateFromError(): { hasFailed: boolean } {
    return { hasFailed: true };
  }

  override render(): ReactNode {
    if (!this.state.hasFailed) return this.props.children;

    // A browser remembers that a script has failed to load, so only a reload can try it again.
    return (
      <div className="notice">
        <p role="alert">{this.props.message}</p>
        <button onClick={() => location.reload()}>Reload the page</button>
      </div>
    );
  }
}
