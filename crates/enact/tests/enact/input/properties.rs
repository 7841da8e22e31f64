//! Property tests for stripping unknown fields and for coercion, on seeded random input.

use std::cell::Cell;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use super::{Echoing, Input, NORMALISED, echo};
use crate::inputs;

/// Checks `property` on 1,000 values. The property is given a function that calls `Echo<T>` as a
/// model.
fn check_property<T: Input, S: Strategy>(
    values: S,
    property: impl Fn(S::Value, &dyn Fn(Value) -> Result<Value, String>),
) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let _entered = runtime.enter();
    let echo: Echoing = runtime.block_on(echo::<T>());
    let config = Config {
        cases: 1000,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&values, |value| {
        property(value, &|input| runtime.block_on(echo.model(input)));
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

inputs! {
    struct Tree { a: Option<Branch>, b: Option<Vec<Branch>>, c: Option<Choice>, d: Option<u8> }
    struct Branch { a: Option<String>, b: Option<Leaf> }
    struct Leaf { c: Option<bool> }
    #[serde(untagged)]
    enum Choice { One { d: Leaf }, Many(Vec<Leaf>) }
}

/// Every path of keys that a `Tree` has, with the indexes of lists left out.
const DECLARED: [&str; 13] =
    ["a", "aa", "ab", "abc", "b", "ba", "bb", "bbc", "c", "cd", "cdc", "cc", "d"];

fn paths(value: &Value, above: &str) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(|item| paths(item, above)).collect(),
        Value::Object(entries) => (entries.iter())
            .map(|(key, value)| (format!("{above}{key}"), value))
            .flat_map(|(path, value)| paths(value, &path).into_iter().chain([path]))
            .collect(),
        _ => Vec::new(),
    }
}

fn object(values: impl Strategy<Value = Value>) -> impl Strategy<Value = Value> {
    prop::collection::vec(("[a-e]", values), 0..6).prop_map(Value::from_iter)
}

#[test]
fn every_key_outside_the_schema_is_stripped() {
    let leaf =
        prop::sample::select(vec![json!(null), json!(true), json!(1), json!("x"), json!("")]);
    let value = leaf.prop_recursive(4, 64, 5, |inner| {
        prop_oneof![
            4 => object(inner.clone()),
            1 => object(inner.clone()).prop_map(|it| it.to_string().into()),
            2 => prop::collection::vec(inner, 0..3).prop_map(Value::from),
        ]
    });
    let deep_survivors = Cell::new(0);
    check_property::<Tree, _>(object(value), |input, call| {
        drop(call(input));
        let seen = NORMALISED.take();
        assert!(seen.is_object(), "the normalising step did not run");
        for path in paths(&seen, "") {
            assert!(DECLARED.contains(&path.as_str()), "{path} is in {seen}");
            deep_survivors.update(|count| count + usize::from(path.len() == 3));
        }
    });
    assert!(deep_survivors.get() > 10, "the inputs hardly reach the schema's depth");
}

inputs! { struct Values { signed: Option<i64>, unsigned: Option<u64>, float: Option<f64>, text: Option<String> } }

#[test]
fn coercion_loses_nothing_of_a_value_sent_as_text() {
    let floats = prop::num::f64::NORMAL | prop::num::f64::SUBNORMAL;
    let texts =
        prop_oneof!["[0-9+.e -]{0,5}[0-9]", "true|false|null|\\[1\\]|\\{\\}", "x[^\0]{0,9}"];
    check_property::<Values, _>(
        (any::<i64>(), any::<u64>(), floats, texts),
        |(signed, unsigned, float, text), call| {
            let sent = json!({
                "signed": signed.to_string(),
                "unsigned": format!("{unsigned}.00"),
                "float": format!("{float:e}"),
                "text": text,
            });
            let expected =
                json!({ "signed": signed, "unsigned": unsigned, "float": float, "text": text });
            assert_eq!(call(sent), Ok(expected));
        },
    );
}

#[test]
fn coercion_never_rounds_or_wraps_to_make_an_integer() {
    let wholes = prop_oneof![any::<i64>().prop_map(i128::from), -(1_i128 << 65)..(1 << 65)];
    check_property::<Values, _>((wholes, "(\\.0{0,25}[0-9])?"), |(whole, fraction), call| {
        let is_whole = fraction.trim_matches(['.', '0']).is_empty();
        let expected = i64::try_from(whole).ok().filter(|_| is_whole);
        let got = call(json!({ "signed": format!("{whole}{fraction}") }));
        assert_eq!(got.ok().map(|it| it["signed"].as_i64().unwrap()), expected);
    });
}
