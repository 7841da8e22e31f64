//! Parses the function under `#[enact::action]`, and finds the app, the effect and the output in its
//! signature.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream};
use syn::{
    Attribute, FnArg, GenericArgument, Ident, PatType, PathArguments, ReturnType, Type, Visibility,
};

/// The attributes that describe the input, and so go on the generated struct.
const STRUCT_ATTRIBUTES: [&str; 4] = ["doc", "derive", "serde", "schemars"];
/// The attributes that go on both the struct and the handler.
const LINT_ATTRIBUTES: [&str; 4] = ["allow", "warn", "deny", "forbid"];

/// A function whose body has not been parsed.
///
/// Parsing the body would take time in every build, and would fail on the unfinished code that an
/// editor asks about.
pub(super) struct Function {
    attributes: Vec<Attribute>,
    pub(super) visibility: Visibility,
    signature: syn::Signature,
    pub(super) body: Group,
}

/// The parts of an action's signature.
pub(super) struct Signature<'a> {
    pub(super) name: &'a Ident,
    /// The first parameter, such as `cx: &Cx<Notes, Write>`.
    pub(super) context: &'a PatType,
    /// The parameters after the first.
    pub(super) parameters: Vec<&'a PatType>,
    pub(super) app: &'a Type,
    pub(super) effect: TokenStream,
    /// The whole return type, such as `Result<Note>`.
    pub(super) returns: &'a Type,
    /// The type inside the `Result`.
    pub(super) output: &'a Type,
}

impl Parse for Function {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let attributes = input.call(Attribute::parse_outer)?;
        let visibility = input.parse()?;
        let signature = input.parse()?;

        let mut body: TokenTree = input.parse()?;

        // A body that a `macro_rules!` macro has passed in is inside an invisible group.
        let body = loop {
            match body {
                TokenTree::Group(group) if group.delimiter() == Delimiter::None => {
                    body = syn::parse2(group.stream())?
                }
                TokenTree::Group(group) => break group,
                other => return Err(error(other, "expected the function's body")),
            }
        };
        Ok(Self { attributes, visibility, signature, body })
    }
}

impl Function {
    /// Checks that the signature is that of an action, and returns its parts.
    pub(super) fn signature(&self) -> syn::Result<Signature<'_>> {
        let signature = &self.signature;
        let name = &signature.ident;
        if signature.asyncness.is_none() {
            return Err(error(signature.fn_token, "an action is an `async fn`"));
        }
        if !signature.generics.params.is_empty() {
            let message = "this action cannot be generic. Implement `Action` by hand instead";
            return Err(error(&signature.generics, message));
        }

        let mut parameters = Vec::new();
        for parameter in &signature.inputs {
            match parameter {
                FnArg::Typed(parameter) => parameters.push(parameter),
                FnArg::Receiver(receiver) => {
                    return Err(error(receiver, "an action is a free function, not a method"));
                }
            }
        }

        let needs_context = "an action's first parameter is its context, such as `cx: &Cx<MyApp>` \
                             for a Read or `cx: &Cx<MyApp, Write>` for a Write";
        let Some((context, parameters)) = parameters.split_first() else {
            return Err(error(name, needs_context));
        };
        let (app, effect) =
            app_and_effect(&context.ty).ok_or_else(|| error(context, needs_context))?;

        let needs_result = "an action returns `Result<T>`, where `T` is its output or `()`";
        let ReturnType::Type(_, returns) = &signature.output else {
            return Err(error(name, needs_result));
        };
        let output = type_arguments(returns, "Result").and_then(|types| types.first().copied());
        let output = output.ok_or_else(|| error(returns, needs_result))?;

        Ok(Signature {
            name,
            context,
            parameters: parameters.to_vec(),
            app,
            effect,
            returns,
            output,
        })
    }

    /// Returns the contents of each further `#[enact::action(…)]` on the function.
    pub(super) fn further_settings(&self) -> impl Iterator<Item = TokenStream> {
        let further = self.attributes.iter().filter(|attribute| is_action(attribute));
        further.map(|attribute| match &attribute.meta {
            syn::Meta::List(list) => list.tokens.clone(),
            _ => TokenStream::new(),
        })
    }

    /// Returns the attributes that describe the input, which include the doc comment.
    pub(super) fn input_attributes(&self) -> impl Iterator<Item = &Attribute> {
        self.attributes.iter().filter(|attribute| is_one_of(attribute, &STRUCT_ATTRIBUTES))
    }

    pub(super) fn lint_attributes(&self) -> impl Iterator<Item = &Attribute> {
        self.attributes.iter().filter(|attribute| is_one_of(attribute, &LINT_ATTRIBUTES))
    }

    /// Returns every attribute that is not about the input, such as `#[tracing::instrument]`.
    pub(super) fn handler_attributes(&self) -> impl Iterator<Item = &Attribute> {
        let attributes = self.attributes.iter();
        attributes.filter(|it| !is_action(it) && !is_one_of(it, &STRUCT_ATTRIBUTES))
    }

    /// Returns the function without the attributes that only this macro understands.
    pub(super) fn as_plain(&self) -> TokenStream {
        let Self { visibility, body, .. } = self;
        let mut signature = self.signature.clone();
        for parameter in &mut signature.inputs {
            if let FnArg::Typed(parameter) = parameter {
                parameter.attrs.clear();
            }
        }
        quote!(#[allow(unused)] #visibility #signature #body)
    }
}

/// Returns the two type arguments of `&Cx<App, Effect>`. The effect's default is `Read`.
fn app_and_effect(context: &Type) -> Option<(&Type, TokenStream)> {
    let Type::Reference(reference) = ungroup(context) else { return None };

    match type_arguments(&reference.elem, "Cx")?.as_slice() {
        [app] => Some((app, quote!(::enact::Read))),
        [app, effect] => Some((app, effect.to_token_stream())),
        _ => None,
    }
}

/// Returns the type arguments of `generic`, if the last segment of its path is `name`.
fn type_arguments<'a>(generic: &'a Type, name: &str) -> Option<Vec<&'a Type>> {
    let Type::Path(generic) = ungroup(generic) else { return None };
    let last = generic.path.segments.last().filter(|segment| segment.ident == name)?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else { return None };

    let types = arguments.args.iter().map(|argument| match argument {
        GenericArgument::Type(argument) => Some(argument),
        _ => None,
    });
    types.collect()
}

/// Removes the invisible group around a type that a `macro_rules!` macro has passed in.
fn ungroup(grouped: &Type) -> &Type {
    match grouped {
        Type::Group(group) => ungroup(&group.elem),
        other => other,
    }
}

fn is_action(attribute: &Attribute) -> bool {
    attribute.path().segments.last().is_some_and(|segment| segment.ident == "action")
}

pub(super) fn is_one_of(attribute: &Attribute, names: &[&str]) -> bool {
    names.iter().any(|name| attribute.path().is_ident(name))
}

pub(super) fn error(place: impl ToTokens, message: &str) -> syn::Error {
    syn::Error::new_spanned(place, message)
}
