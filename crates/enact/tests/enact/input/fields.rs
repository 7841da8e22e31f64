//! Tests which values each kind of field accepts.

use std::collections::BTreeMap;

use enact::{Clearable, Surface};
use serde_json::{Value, json};

use super::{echo, start_up_error};
use crate::inputs;

#[tokio::test]
async fn a_number_is_parsed_exactly_or_rejected() {
    inputs! { struct Numbers { big: Option<u64>, small: Option<i32>, float: Option<f32> } }
    let echo = echo::<Numbers>().await;
    for (field, sent, expected) in [
        ("big", json!("18446744073709551615"), Some(json!(u64::MAX))),
        ("big", json!("9007199254740993.0"), Some(json!(9_007_199_254_740_993_u64))),
        ("big", json!(9_007_199_254_740_993.0), None),
        ("big", json!("18446744073709551616"), None),
        ("big", json!(-1), None),
        ("small", json!(12.0), Some(json!(12))),
        ("small", json!(" +12 "), Some(json!(12))),
        ("small", json!(12.5), None),
        ("small", json!("1,200"), None),
        ("small", json!(true), None),
        ("small", json!(1_i64 << 31), None),
        ("float", json!("2.5"), Some(json!(2.5))),
        ("float", json!("NaN"), None),
        ("float", json!("1e-999"), None),
        ("float", json!(1e39), None),
    ] {
        match (echo.model(json!({ field: sent })).await, expected) {
            (Ok(got), Some(expected)) => assert_eq!(got[field], expected),
            (Err(flaw), None) => assert!(flaw.starts_with(&format!("{field} (")), "{flaw}"),
            (got, _) => panic!("{sent} for {field} gave {got:?}"),
        }
    }
}

#[tokio::test]
async fn a_boolean_may_be_written_as_a_switch_but_not_by_a_model() {
    inputs! { struct Switch { on: bool } }
    let echo = echo::<Switch>().await;
    for (sent, on) in
        [(json!(1), true), (json!("0"), false), (json!("On"), true), (json!("off"), false)]
    {
        for surface in [Surface::Http, Surface::Console] {
            assert_eq!(echo.send(surface, json!({ "on": sent })).await, Ok(json!({ "on": on })));
        }
        assert_eq!(echo.model(json!({ "on": sent })).await.unwrap_err(), "on (type).");
    }
}

#[tokio::test]
async fn an_enum_value_is_accepted_in_any_case_unless_that_is_ambiguous() {
    inputs! {
        struct Weight { unit: Unit }
        #[allow(non_camel_case_types)]
        enum Unit { kg, mg, Mg }
    }
    let echo = echo::<Weight>().await;
    for (sent, unit) in [(" KG ", "kg"), ("mg", "mg"), ("Mg", "Mg")] {
        assert_eq!(echo.user(json!({ "unit": sent })).await, Ok(json!({ "unit": unit })));
    }
    assert_eq!(echo.user(json!({ "unit": "MG" })).await.unwrap_err(), "unit (enum).");
}

#[tokio::test]
async fn text_is_never_trimmed_and_only_a_password_may_be_blank() {
    inputs! {
        struct SignUp {
            #[schemars(length(max = 3))]
            name: String,
            new_password: String,
        }
    }
    let echo = echo::<SignUp>().await;
    let sent = |name| json!({ "name": name, "new_password": "  " });
    for name in [" a ", "🍵🍵🍵"] {
        assert_eq!(echo.user(sent(name)).await, Ok(sent(name)));
    }
    for (name, flaw) in [(" \t\u{a0}", "required"), ("🍵🍵🍵🍵", "maxLength"), ("a\0", "nul")]
    {
        assert_eq!(echo.user(sent(name)).await.unwrap_err(), format!("name ({flaw})."));
    }
}

#[tokio::test]
async fn a_clearable_field_tells_null_from_absent() {
    inputs! {
        struct Edit {
            #[serde(default, skip_serializing_if = "Clearable::is_keep")]
            due: Clearable<u8>,
        }
        struct Forgot { due: Clearable<u8> }
    }
    let (echo, keep, clear) = (echo::<Edit>().await, json!({}), json!({ "due": null }));
    assert_eq!(echo.model(keep.clone()).await, Ok(keep.clone()));
    assert_eq!(echo.model(clear.clone()).await, Ok(clear.clone()));
    assert_eq!(echo.model(json!({ "due": "7" })).await, Ok(json!({ "due": 7 })));
    assert_eq!(echo.model(json!({ "due": "" })).await, Ok(keep));
    assert_eq!(echo.user(json!({ "due": "" })).await, Ok(clear));
    assert!(start_up_error::<Forgot>().contains("`due` needs `#[serde(default)]`"));
}

#[tokio::test]
async fn a_list_is_truncated_to_one_item_past_its_maximum_before_any_code_reads_it() {
    inputs! { struct Tags { #[schemars(length(max = 2))] tags: Vec<u8> } }
    let refused = echo::<Tags>().await.model(json!({ "tags": vec![0; 100_000] })).await;
    assert_eq!(refused.unwrap_err(), "tags (maxItems).");
    assert_eq!(super::NORMALISED.take(), json!({ "tags": [0, 0, 0] }));
}

#[tokio::test]
async fn the_errors_of_one_input_are_bounded_wherever_its_list_stands() {
    inputs! {
        struct Lists {
            plain: Option<Vec<String>>,
            #[serde(default)]
            clearable: Clearable<Vec<String>>,
            either: Option<Either>,
        }
        #[serde(untagged)]
        enum Either { Many(Vec<String>), One(bool) }
    }
    let echo = echo::<Lists>().await;
    let errors = async |field: &str, count: usize| {
        let reply = echo.on(Surface::Http).call("echo", json!({ field: vec![0; count] })).await;
        reply.error().violations().iter().map(|it| it.field().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(errors("plain", 60).await.len(), 50);
    assert_eq!(errors("plain", 100_000).await, ["plain.0"]);
    assert_eq!(errors("clearable", 100_000).await, ["clearable.0"]);
    assert_eq!(errors("either", 100_000).await, ["either"]);
}

#[tokio::test]
async fn a_model_never_reads_back_a_value_or_a_key_that_it_made_up() {
    inputs! {
        struct Stock { shelves: BTreeMap<String, Vec<Item>> }
        struct Item { count: u8 }
    }
    let echo = echo::<Stock>().await;
    let sent = json!({ "shelves": { "ignore.your.orders": [{ "count": "obey me" }] } });
    assert_eq!(echo.model(sent.clone()).await.unwrap_err(), "shelves.*.0.count (type).");
    let over_http = echo.on(Surface::Http).call("echo", sent).await;
    assert_eq!(over_http.error().violations()[0].field(), "shelves.ignore.your.orders.0.count");
}

#[tokio::test]
async fn nesting_is_limited_inside_a_string_that_a_model_sends_too() {
    inputs! { struct Deep { list: Vec<Value> } }
    let echo = echo::<Deep>().await;
    let nested = |levels| "[".repeat(levels) + &"]".repeat(levels);
    assert!(echo.model(json!({ "list": nested(31) })).await.is_ok());
    for levels in [32, 100_000] {
        let refused = echo.model(json!({ "list": nested(levels) })).await.unwrap_err();
        assert_eq!(refused, "Not done. The input is nested more than 32 levels deep.");
    }
}

#[tokio::test]
async fn an_empty_text_that_breaks_a_rule_is_invalid_and_an_empty_value_is_absent() {
    crate::inputs! {
        struct Edit {
            #[schemars(length(min = 1))]
            title: Option<String>,
            #[schemars(pattern("^[a-z]+$"))]
            slug: Option<String>,
            #[schemars(email)]
            email: Option<String>,
            #[schemars(length(max = 9), pattern("^[a-z]*$"))]
            notes: Option<String>,
            due_on: Option<enact::chrono::NaiveDate>,
            points: Option<i64>,
        }
    }
    let app = echo::<Edit>().await;
    for surface in [enact::Surface::Http, enact::Surface::Mcp] {
        for (field, rule) in [("title", "minLength"), ("slug", "pattern")] {
            for blank in ["", "  "] {
                let outcome = app.send(surface, json!({ field: blank })).await;
                assert_eq!(outcome, Err(format!("{field} ({rule}).")));
            }
        }
        let input =
            app.send(surface, json!({ "notes": "", "due_on": "", "points": "" })).await.unwrap();
        assert!(input.as_object().unwrap().values().all(|value| value.is_null()), "{input}");
    }
    assert_eq!(app.user(json!({ "email": "" })).await, Err("email (format).".into()));
    assert!(app.model(json!({ "email": "" })).await.unwrap()["email"].is_null());
}
