//! Builds an action's input from the parameters of its function.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Attribute, Ident, Meta, Pat, PatIdent, PatType, Type};

use super::function::{Function, Signature, error, is_one_of};

/// The serde options with which a field's own type does not have to implement `Serialize`.
const OWN_SERIALIZATION: [&str; 5] =
    ["bound", "skip", "skip_serializing", "with", "serialize_with"];

/// The attributes that stay on a parameter. All except `expect` also go on its field.
const PARAMETER_ATTRIBUTES: [&str; 6] = ["cfg", "allow", "expect", "warn", "deny", "forbid"];

/// Where an action's input type comes from.
pub(super) enum Input<'a> {
    /// The macro generates a struct with these fields.
    Fields(Vec<Field<'a>>),
    /// The app has its own struct, which is the type of this parameter.
    OwnStruct(&'a PatType),
}

/// A parameter that becomes a field of the generated struct.
pub(super) struct Field<'a> {
    attributes: &'a [Attribute],
    /// The name by which the body knows the value.
    binding: &'a PatIdent,
    name: Ident,
    value_type: &'a Type,
}

impl<'a> Input<'a> {
    pub(super) fn of(signature: &Signature<'a>) -> syn::Result<Self> {
        let is_marker = |attribute: &Attribute| attribute.path().is_ident("input");
        let parameters = &signature.parameters;

        match parameters.iter().find(|parameter| parameter.attrs.iter().any(is_marker)) {
            None => {
                let fields = parameters.iter().map(|parameter| Field::of(parameter));
                Ok(Self::Fields(fields.collect::<syn::Result<_>>()?))
            }
            Some(marked) if parameters.len() > 1 => Err(error(
                &marked.pat,
                "an `#[input]` parameter is the action's whole input. To combine a struct with \
                 other fields, mark it with `#[serde(flatten)]` instead",
            )),
            Some(marked) => match marked.attrs.iter().find(|attribute| !is_marker(attribute)) {
                Some(other) => Err(error(other, "put this on the input's struct")),
                None => Ok(Self::OwnStruct(marked)),
            },
        }
    }

    /// Returns the type that implements `Action`. `generated` is the name of the generated struct.
    pub(super) fn action_type(&self, generated: &Ident) -> TokenStream {
        match self {
            Self::Fields(_) => generated.to_token_stream(),
            Self::OwnStruct(parameter) => parameter.ty.to_token_stream(),
        }
    }

    /// Returns the definition of the generated struct. For the app's own struct, this instead
    /// returns an error for each attribute that would have no effect.
    pub(super) fn definition(&self, function: &Function, name: &Ident) -> TokenStream {
        let Self::Fields(fields) = self else {
            let misplaced = function.input_attributes().filter(|it| !it.path().is_ident("doc"));
            return misplaced
                .map(|it| error(it, "put this on the input's struct").into_compile_error())
                .collect();
        };

        let visibility = &function.visibility;
        let attributes = function.input_attributes().chain(function.lint_attributes());

        let definitions =
            fields.iter().map(|field @ Field { attributes, name, value_type, .. }| {
                let attributes = attributes.iter().filter(|it| !it.path().is_ident("expect"));
                let bound =
                    field.serialize_bound().map(|it| quote!(#[serde(bound(serialize = #it))]));

                // With the parameter's span on its visibility, a lint about the field points at the parameter.
                let visibility = visibility.to_token_stream().into_iter().map(|mut token| {
                    token.set_span(name.span());
                    token
                });
                quote!(#(#attributes)* #bound #(#visibility)* #name: #value_type)
            });
        let body = if fields.is_empty() { quote!(;) } else { quote!({ #(#definitions),* }) };

        quote! {
            #[derive(
                ::enact::serde::Deserialize,
                ::enact::serde::Serialize,
                ::enact::schemars::JsonSchema,
            )]
            #[serde(crate = "::enact::serde")]
            #[schemars(crate = "::enact::schemars")]
            #(#attributes)*
            #visibility struct #name #body
        }
    }

    /// Returns the call that makes the function's doc comment the action's description. A generated
    /// struct needs no such call, because the doc comment is on the struct.
    pub(super) fn description(&self, function: &Function) -> Option<TokenStream> {
        let Self::OwnStruct(_) = self else { return None };

        let lines = function.input_attributes().filter_map(|attribute| match &attribute.meta {
            Meta::NameValue(line) if line.path.is_ident("doc") => Some(&line.value),
            _ => None,
        });
        let lines: Vec<_> = lines.collect();
        (!lines.is_empty())
            .then(|| quote!(.description(::enact::__private::doc_comment(&[#(#lines),*]))))
    }

    /// Returns the function's parameters after the context, without the attributes of the input.
    pub(super) fn parameters(&self) -> Vec<TokenStream> {
        match self {
            Self::OwnStruct(PatType { pat, ty, .. }) => vec![quote!(#pat: #ty)],
            Self::Fields(fields) => {
                let parameters =
                    fields.iter().map(|field @ Field { binding, value_type, .. }| {
                        let attributes = field.attributes_named(&PARAMETER_ATTRIBUTES);
                        quote!(#(#attributes)* #binding: #value_type)
                    });
                parameters.collect()
            }
        }
    }

    /// Returns the argument for each of the [parameters](Self::parameters).
    pub(super) fn arguments(&self) -> Vec<TokenStream> {
        let Self::Fields(fields) = self else { return vec![quote!(self)] };

        let arguments = fields.iter().map(|field| {
            let (conditions, name) = (field.attributes_named(&["cfg"]), &field.name);
            quote!(#(#conditions)* self.#name)
        });
        arguments.collect()
    }
}

impl<'a> Field<'a> {
    fn of(parameter: &'a PatType) -> syn::Result<Self> {
        let Pat::Ident(binding) = &*parameter.pat else {
            let message = "this parameter becomes a field of the input, so it needs a plain name";
            return Err(error(&parameter.pat, message));
        };
        if let Type::Reference(reference) = &*parameter.ty {
            let message = "an input field owns its value. Use a type such as `String` or `Vec<T>`";
            return Err(error(reference, message));
        }

        // A leading underscore only says that the body does not use the value.
        let name = match binding.ident.to_string().strip_prefix('_') {
            Some(rest) if rest.starts_with(char::is_alphabetic) => {
                let mut name = syn::parse_str::<Ident>(rest)
                    .or_else(|_| syn::parse_str(&format!("r#{rest}")))?;
                name.set_span(binding.ident.span());
                name
            }
            _ => binding.ident.clone(),
        };

        Ok(Self { attributes: &parameter.attrs, binding, name, value_type: &parameter.ty })
    }

    fn attributes_named(&self, names: &'static [&str]) -> impl Iterator<Item = &Attribute> {
        self.attributes.iter().filter(|attribute| is_one_of(attribute, names))
    }

    /// Returns the `where` predicate under which this field can be serialized.
    ///
    /// An action needs `Serialize` only if the app's code runs or queues it, and some fields, such
    /// as an upload, cannot be serialized. The compiler rejects a predicate on a concrete type if it
    /// is false, unless the predicate has a `for<…>`. With one, the struct simply lacks the trait.
    fn serialize_bound(&self) -> Option<String> {
        let serde_attributes = self.attributes.iter().filter(|it| it.path().is_ident("serde"));
        let mut options = serde_attributes
            .filter_map(|attribute| attribute.meta.require_list().ok())
            .flat_map(|list| list.tokens.clone());
        let has_own_serialization = options.any(|token| {
            matches!(token, TokenTree::Ident(option) if OWN_SERIALIZATION.iter().any(|it| option == it))
        });

        // serde takes the predicate as a string, in which the `$crate` of a macro cannot be written.
        let value_type = self.value_type.to_token_stream().to_string();
        (!has_own_serialization && !value_type.contains('$'))
            .then(|| format!("for<'enact> {value_type}: ::enact::serde::Serialize"))
    }
}
