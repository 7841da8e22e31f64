//! Scopes, and abilities that name one action.
