//! Tests the kinds of arguments and schemas that have broken other libraries' tools.

use serde_json::{Value, json};

use super::{echo, start_up_error};
use crate::inputs;

#[tokio::test]
async fn an_object_that_a_model_sends_as_a_string_is_decoded_once_and_stripped_of_unknown_fields() {
    inputs! {
        struct Search { filter: Filter }
        struct Filter { status: String }
    }
    let echo = echo::<Search>().await;
    let filter = r#"{"status":"open","team_id":2}"#;
    assert_eq!(
        echo.model(json!({ "filter": filter })).await,
        Ok(json!({ "filter": { "status": "open" } }))
    );
    assert_eq!(super::NORMALISED.take(), json!({ "filter": { "status": "open" } }));
    let twice = json!(filter).to_string();
    assert_eq!(echo.model(json!({ "filter": twice })).await.unwrap_err(), "filter (type).");
    assert_eq!(echo.user(json!({ "filter": filter })).await.unwrap_err(), "filter (type).");
}

#[tokio::test]
async fn text_becomes_the_type_that_the_schema_names_and_otherwise_stays_text() {
    inputs! { struct Form { id: i64, draft: bool, zip: String } }
    let echo = echo::<Form>().await;
    let sent = |id| json!({ "id": id, "draft": "false", "zip": "12345" });
    assert_eq!(
        echo.model(sent("42")).await,
        Ok(json!({ "id": 42, "draft": false, "zip": "12345" }))
    );
    assert_eq!(echo.model(sent("4x")).await.unwrap_err(), "id (type).");
}

#[tokio::test]
async fn null_and_an_empty_string_leave_an_optional_field_to_its_default() {
    inputs! {
        struct Search {
            q: String,
            #[serde(default = "twenty")]
            limit: u8,
            due: Option<chrono::NaiveDate>,
        }
    }
    fn twenty() -> u8 {
        20
    }
    let got = echo::<Search>().await.model(json!({ "q": "tea", "limit": null, "due": "" })).await;
    assert_eq!(got, Ok(json!({ "q": "tea", "limit": 20, "due": null })));
}

#[tokio::test]
async fn an_input_with_no_fields_is_an_object_with_no_properties() {
    inputs! {
        struct Unit;
        struct Braces {}
    }
    for echo in [echo::<Unit>().await, echo::<Braces>().await] {
        assert_eq!(echo.schema(), json!({ "type": "object", "properties": {} }));
        assert!(echo.model(json!({ "made_up": 1 })).await.is_ok());
    }
}

#[tokio::test]
async fn rusts_number_formats_are_removed_and_a_property_called_format_stays() {
    inputs! { struct Export { page: u32, format: String } }
    let properties =
        json!({ "page": { "type": "integer", "minimum": 0 }, "format": { "type": "string" } });
    assert_eq!(echo::<Export>().await.schema()["properties"], properties);
}

#[tokio::test]
async fn an_advertised_schema_has_nothing_that_some_client_rejects() {
    inputs! {
        struct Order {
            billing: Address,
            shipping: Option<Address>,
            notes: Vec<Option<String>>,
            pair: (u8, f32),
            anything: Value,
            payment: Payment,
        }
        struct Address { city: String, floor: Option<i8> }
        enum Payment { Cash, Card { digits: u16 } }
    }
    let schema = echo::<Order>().await.schema();
    assert_eq!(schema["properties"]["billing"], schema["properties"]["shipping"]);
    assert_eq!(schema["properties"]["billing"]["properties"]["floor"]["type"], "integer");
    let text = schema.to_string();
    for unportable in ["$ref", "$defs", ":true", r#""type":["#, r#""format""#, "oneOf", "x-enact"] {
        assert!(!text.contains(unportable), "{unportable} is in {text}");
    }
}

#[tokio::test]
async fn an_enum_as_the_whole_input_and_a_recursive_type_stop_start_up_by_name() {
    inputs! {
        enum Shape { Circle { radius: u8 }, Square { side: u8 } }
        struct Outline { root: Node }
        struct Node { children: Vec<Node> }
    }
    assert!(start_up_error::<Shape>().contains("`echo`: the input is an enum"));
    let recursive = start_up_error::<Outline>();
    assert!(
        recursive.contains("`echo`: the field `root.children.*` has a recursive"),
        "{recursive}"
    );
}
