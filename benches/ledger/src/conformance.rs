//! The tools that MCP's conformance suite calls by name, where an action can implement them.

use enact::prelude::*;
use enact::{Builder, OnMcp};
use schemars::JsonSchema;
use serde::Deserialize;

use super::app::Ledger;

const NAMES: [&str; 5] = [
    "test_simple_text",
    "test_error_handling",
    "test_input_required_result_elicitation",
    "test_input_required_result_request_state",
    "test_input_required_result_tampered_state",
];

/// Answer, or refuse.
#[derive(Deserialize, JsonSchema)]
struct Plain<const N: usize> {}

/// Ask for a name.
#[derive(Deserialize, JsonSchema)]
struct Greet {
    name: String,
}

/// Ask for a yes.
#[derive(Deserialize, JsonSchema)]
struct Agree<const N: usize> {
    ok: bool,
}

pub fn add(builder: Builder<Ledger>) -> Builder<Ledger> {
    builder.add::<Plain<0>>().add::<Plain<1>>().add::<Greet>().add::<Agree<3>>().add::<Agree<4>>()
}

fn named<T: Action<Ledger, Effect: OnMcp>>(
    action: Declare<Ledger, T>,
    index: usize,
) -> Declare<Ledger, T> {
    action.name(NAMES[index]).account_level().expose_mcp()
}

impl<const N: usize> Action<Ledger> for Plain<N> {
    type Effect = Read;
    type Output = String;

    fn declare(action: Declare<Ledger, Self>) -> Declare<Ledger, Self> {
        named(action, N)
    }

    async fn authorize(_: &Cx<Ledger>) -> Result<()> {
        Ok(())
    }

    async fn handle(self, _: &Cx<Ledger>) -> Result<String> {
        if N == 0 { Ok("Some text.".to_owned()) } else { Err(Refusal::new("no", "No.").into()) }
    }
}

impl Action<Ledger> for Greet {
    type Effect = Read;
    type Output = String;

    fn declare(action: Declare<Ledger, Self>) -> Declare<Ledger, Self> {
        named(action, 2).ask()
    }

    async fn authorize(_: &Cx<Ledger>) -> Result<()> {
        Ok(())
    }

    async fn handle(self, _: &Cx<Ledger>) -> Result<String> {
        Ok(format!("Hello, {}.", self.name))
    }
}

impl<const N: usize> Action<Ledger> for Agree<N> {
    type Effect = Read;
    type Output = bool;

    fn declare(action: Declare<Ledger, Self>) -> Declare<Ledger, Self> {
        named(action, N).ask()
    }

    async fn authorize(_: &Cx<Ledger>) -> Result<()> {
        Ok(())
    }

    async fn handle(self, _: &Cx<Ledger>) -> Result<bool> {
        Ok(self.ok)
    }
}

impl Ask<Ledger> for Greet {}

impl<const N: usize> Ask<Ledger> for Agree<N> {}
