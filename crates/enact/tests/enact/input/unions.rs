//! Tests enums as input, in each of serde's representations.

use serde_json::json;

use super::{echo, start_up_error};
use crate::desk::Project;
use crate::inputs;

#[tokio::test]
async fn a_variant_is_stripped_to_its_own_fields_and_names_its_own_errors() {
    inputs! {
        struct Drawing { shape: Shape }
        #[serde(tag = "kind")]
        enum Shape { Circle { radius: u8 }, Square { side: u8 } }
    }
    let echo = echo::<Drawing>().await;
    let sent = |radius| json!({ "shape": { "kind": "Circle", "radius": radius, "side": 1 } });
    echo.model(sent("2")).await.unwrap();
    assert_eq!(super::NORMALISED.take(), json!({ "shape": { "kind": "Circle", "radius": 2 } }));
    assert_eq!(echo.model(sent("x")).await.unwrap_err(), "shape.radius (type).");
}

#[tokio::test]
async fn a_value_that_fits_a_variant_as_it_is_is_not_coerced_into_another() {
    inputs! {
        struct Codes { code: Code }
        #[serde(untagged)]
        enum Code { Number(i64), Numbers(Vec<i64>), Field { v: i64 }, Text(String), Texts(Vec<String>), TextField { v: String } }
    }
    let echo = echo::<Codes>().await;
    for code in [json!("007"), json!(7), json!(["007"]), json!([7]), json!({ "v": "01234" })] {
        assert_eq!(echo.model(json!({ "code": code })).await, Ok(json!({ "code": code })));
    }
}

#[tokio::test]
async fn two_variants_at_once_are_invalid() {
    inputs! {
        struct Order { payment: Payment }
        enum Payment { Cash(u8), Card(u8) }
    }
    let both = echo::<Order>().await.model(json!({ "payment": { "Cash": 1, "Card": 2 } })).await;
    assert_eq!(both.unwrap_err(), "payment (oneOf).");
}

#[tokio::test]
async fn an_enum_that_would_hide_an_input_error_or_an_id_stops_start_up() {
    inputs! {
        struct Outer { inner: Flattened }
        struct Flattened { #[serde(flatten)] payment: Option<Payment> }
        enum Payment { Cash(u8), Card(u8) }
        struct Hiding { target: Target }
        #[serde(untagged)]
        enum Target { Project(enact::Id<Project>), Number(i64) }
    }
    assert!(
        start_up_error::<Outer>().contains("the field `inner` has a flattened `Option` of an enum")
    );
    assert!(
        start_up_error::<Hiding>().contains("the field `target` has an `Id` in an untagged enum")
    );
}
