/** The key that is invalidated when an approval request is made, answered or withdrawn. */
export const APPROVALS_KEY = "_approvals";
