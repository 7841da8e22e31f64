//! `#[derive(Record)]`, which builds a record's `Source` from `#[record(…)]`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Data, DeriveInput, Type};

use crate::setting::Setting;

/// The methods of `Source` that set its access rule. Each one would replace an earlier one.
const ACCESS_RULES: [&str; 4] = ["open_to_members", "open_to_guests", "owned_by", "open_when"];

pub(crate) fn expand(item: TokenStream) -> syn::Result<TokenStream> {
    let item: DeriveInput = syn::parse2(item)?;
    let name = &item.ident;
    let settings = Settings::of(&item)?;

    let missing = |message: &str| syn::Error::new(name.span(), message);
    let table = settings.only_one_of(&["table"])?;
    let table = table.ok_or_else(|| missing(r#"name the table: `#[record(table = "…")]`"#))?;
    let table = table.value(r#""tasks""#)?;

    let constructor = match settings.only_one_of(&["per_tenant", "per_tenant_when", "shared"])? {
        Some(shared) if shared.name == "shared" => {
            shared.expect_no_value()?;
            quote!(shared(#table))
        }
        Some(per_tenant) => {
            let (constructor, owner) = (&per_tenant.name, per_tenant.value(r#""team_id""#)?);
            quote!(#constructor(#table, #owner))
        }
        None => {
            return Err(missing(
                "say which tenant owns a row. Add `per_tenant = \"team_id\"` to `#[record(…)]`, \
                 or `shared` if the rows belong to no tenant",
            ));
        }
    };
    settings.only_one_of(&ACCESS_RULES)?;

    let key = match settings.only_one_of(&["key"])? {
        Some(key) => key.value("i64")?.to_token_stream(),
        None => type_of_field(&item, &settings.key_column()?)
            .map_or(quote!(i64), ToTokens::to_token_stream),
    };
    let ids_as_strings = settings.only_one_of(&["ids_as_strings"])?;
    ids_as_strings.map(Setting::expect_no_value).transpose()?;
    let ids_as_strings = ids_as_strings.is_some();

    let calls = settings.source_methods().map(Setting::to_method_call);
    let (impl_generics, type_generics, where_clause) = item.generics.split_for_impl();
    Ok(quote! {
        impl #impl_generics ::enact::Record for #name #type_generics #where_clause {
            type Key = #key;

            const IDS_AS_STRINGS: bool = #ids_as_strings;

            fn source() -> ::enact::Source {
                ::enact::Source::#constructor #(#calls)*
            }
        }
    })
}

/// The settings in all the `#[record(…)]` attributes of one type.
struct Settings(Vec<Setting>);

impl Settings {
    /// The settings that are not calls to a method of `Source`.
    const OWN: [&str; 6] =
        ["table", "per_tenant", "per_tenant_when", "shared", "key", "ids_as_strings"];

    fn of(item: &DeriveInput) -> syn::Result<Self> {
        let mut settings = Vec::new();
        for attribute in item.attrs.iter().filter(|it| it.path().is_ident("record")) {
            settings.extend(Setting::parse_list(attribute.meta.require_list()?.tokens.clone())?);
        }

        // A setting on a field would otherwise be ignored, and it might be an access rule.
        let mut on_fields = fields(item).flat_map(|field| &field.attrs);
        match on_fields.find(|attribute| attribute.path().is_ident("record")) {
            Some(misplaced) => {
                Err(syn::Error::new_spanned(misplaced, "`#[record(…)]` goes on the struct"))
            }
            None => Ok(Self(settings)),
        }
    }

    /// Returns the setting that has one of these names. Fails if there are several.
    fn only_one_of(&self, names: &[&str]) -> syn::Result<Option<&Setting>> {
        let mut found = self.0.iter().filter(|it| names.iter().any(|name| it.name == name));

        match (found.next(), found.next()) {
            (Some(first), Some(second)) => Err(second.error(&format!(
                "`{}` would replace the earlier `{}`. Keep one of them",
                second.name, first.name
            ))),
            (first, _) => Ok(first),
        }
    }

    /// Returns the name of the primary key's column, from which the key's type is inferred.
    fn key_column(&self) -> syn::Result<String> {
        let Some(keyed_by) = self.only_one_of(&["keyed_by"])? else { return Ok("id".to_owned()) };

        let message =
            "the key's type cannot be inferred from this. Add a setting such as `key = String`";
        keyed_by.string_literal().ok_or_else(|| keyed_by.error(message))
    }

    fn source_methods(&self) -> impl Iterator<Item = &Setting> {
        self.0.iter().filter(|it| !Self::OWN.iter().any(|name| it.name == name))
    }
}

/// Returns the type of the field that holds the primary key. Returns `None` if there is no such
/// field, or if it is an `Id`, whose own key type is the one that is being defined.
fn type_of_field<'a>(item: &'a DeriveInput, column: &str) -> Option<&'a Type> {
    let field = fields(item).find(|it| it.ident.as_ref().is_some_and(|name| name == column))?;
    match &field.ty {
        Type::Path(path) if path.path.segments.last()?.ident == "Id" => None,
        key => Some(key),
    }
}

fn fields(item: &DeriveInput) -> impl Iterator<Item = &syn::Field> {
    let fields = match &item.data {
        Data::Struct(data) => Some(&data.fields),
        _ => None,
    };
    fields.into_iter().flatten()
}
