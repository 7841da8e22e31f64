//! One comma-separated item inside `#[enact::action(…)]` or `#[record(…)]`.
//!
//! Most settings are calls to a builder method. The macros keep no list of those methods, so a new
//! method needs no change here, and the compiler itself reports a misspelt or misused one.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote_spanned};
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{AngleBracketedGenericArguments, Expr, Ident, LitStr, Token, parenthesized, token};

/// A setting, such as `expose_all`, `name = "add"`, `labels("a", "b")` or `follow_up::<Notify>`.
pub(crate) struct Setting {
    pub(crate) name: Ident,
    type_arguments: Option<AngleBracketedGenericArguments>,
    arguments: Arguments,
}

/// What follows a setting's name.
enum Arguments {
    None,
    /// The expression in `name = value`.
    Value(Box<Expr>),
    /// The tokens in `name(…)`.
    List(TokenStream),
}

impl Setting {
    /// Parses a comma-separated list of settings.
    pub(crate) fn parse_list(tokens: TokenStream) -> syn::Result<Vec<Self>> {
        let settings = Punctuated::<Self, Token![,]>::parse_terminated.parse2(tokens)?;
        Ok(settings.into_iter().collect())
    }

    /// Returns the value of a setting that is written as `name = value`. `example` is a value to
    /// show in the error for any other form.
    pub(crate) fn value(&self, example: &str) -> syn::Result<&Expr> {
        match &self.arguments {
            Arguments::Value(value) => Ok(value),
            _ => Err(self.error(&format!("write this as `{} = {example}`", self.name))),
        }
    }

    /// Returns the setting's only argument, if that is a string literal.
    pub(crate) fn string_literal(&self) -> Option<String> {
        syn::parse2::<LitStr>(self.argument_tokens()).ok().map(|literal| literal.value())
    }

    /// Checks that the setting is only a name.
    pub(crate) fn expect_no_value(&self) -> syn::Result<()> {
        match &self.arguments {
            Arguments::None => Ok(()),
            _ => Err(self.error(&format!("`{}` takes no value", self.name))),
        }
    }

    /// Returns the setting as a method call, such as `.name("add")`.
    pub(crate) fn to_method_call(&self) -> TokenStream {
        let Self { name, type_arguments, .. } = self;
        let arguments = self.argument_tokens();
        quote_spanned!(name.span()=> .#name #type_arguments (#arguments))
    }

    fn argument_tokens(&self) -> TokenStream {
        match &self.arguments {
            Arguments::None => TokenStream::new(),
            Arguments::Value(value) => value.to_token_stream(),
            Arguments::List(list) => list.clone(),
        }
    }

    /// Returns an error that points at the setting's name.
    pub(crate) fn error(&self, message: &str) -> syn::Error {
        syn::Error::new(self.name.span(), message)
    }
}

impl Parse for Setting {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let name = input.parse()?;
        let type_arguments = match input.peek(Token![::]) {
            true => Some(AngleBracketedGenericArguments::parse_turbofish(input)?),
            false => None,
        };

        let arguments = if input.parse::<Option<Token![=]>>()?.is_some() {
            Arguments::Value(input.parse()?)
        } else if input.peek(token::Paren) {
            let list;
            parenthesized!(list in input);
            Arguments::List(list.parse()?)
        } else {
            Arguments::None
        };

        Ok(Self { name, type_arguments, arguments })
    }
}
