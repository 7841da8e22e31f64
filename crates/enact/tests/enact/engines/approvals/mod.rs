//! Approval requests.
