//! `#[derive(FromLua, IntoLua)]`: a value that is copied to and from plain Lua data.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{Data, DeriveInput, Error, Fields, Generics, Ident, Member, Result, parse_quote};

use crate::at;
use crate::attributes::Options;

/// One field of a struct or a variant.
struct Field {
    member: Member,
    /// Its key in the table: a name, or a position from 1.
    key: TokenStream,
    /// The variable that holds it when the value is taken apart.
    binding: Ident,
    options: Options,
    span: Span,
}

fn fields_of(fields: &Fields) -> Result<Vec<Field>> {
    let field = |(position, (field, member)): (usize, (&syn::Field, Member))| {
        let options = Options::parse(&field.attrs, &["default", "skip"])?;
        let key = match field.ident.as_ref().map(|ident| options.name_of(ident)) {
            Some(name) => quote!(#name),
            None => quote!(#position),
        };
        let binding = format_ident!("field_{position}");
        Ok(Field { member, key, binding, options, span: at(&field.ty) })
    };
    (1..).zip(fields.iter().zip(fields.members())).map(field).collect()
}

fn is_newtype(fields: &Fields) -> bool {
    matches!(fields, Fields::Unnamed(_)) && fields.len() == 1
}

/// An expression that makes `path` from the Lua value in the variable `value`.
fn read(path: TokenStream, fields: &Fields) -> Result<TokenStream> {
    if is_newtype(fields) {
        return Ok(quote_spanned!(at(fields)=> #path(::ciranda::FromLua::from_lua(value, cx)?)));
    }
    let fields = fields_of(fields)?.into_iter().map(|Field { member, key, options, span, .. }| {
        if options.has("skip") {
            quote_spanned!(span=> #member: ::core::default::Default::default())
        } else if options.has("default") {
            quote_spanned!(span=> #member: table.get::<::core::option::Option<_>>(cx, #key)?.unwrap_or_default())
        } else {
            quote_spanned!(span=> #member: table.get(cx, #key)?)
        }
    });
    Ok(quote!({
        let table = <::ciranda::Table as ::ciranda::FromLua>::from_lua(value, cx)?;
        #path { #(#fields),* }
    }))
}

/// A pattern that takes `path` apart, and an expression that makes a Lua value of the parts.
fn write(path: TokenStream, fields: &Fields) -> Result<(TokenStream, TokenStream)> {
    if is_newtype(fields) {
        let value = quote_spanned!(at(fields)=> ::ciranda::IntoLua::into_lua(inner, cx)?);
        return Ok((quote!(#path(inner)), value));
    }
    let mut fields = fields_of(fields)?;
    fields.retain(|field| !field.options.has("skip"));
    let parts = fields.iter().map(|Field { member, binding, .. }| quote!(#member: #binding));
    let stores = fields.iter().map(|Field { key, binding, span, .. }| {
        quote_spanned!(*span=> table.raw_set(cx, #key, #binding)?;)
    });
    let value = quote!({
        let table = cx.table()?;
        #(#stores)*
        ::ciranda::Value::Table(table)
    });
    Ok((quote!(#path { #(#parts,)* .. }), value))
}

/// Each variant of an enum: its name in Lua, its path and its fields.
type Variant<'a> = (String, TokenStream, &'a Fields);

fn variants_of(data: &syn::DataEnum) -> Result<Vec<Variant<'_>>> {
    let variants = data.variants.iter().map(|variant| {
        let ident = &variant.ident;
        let name = Options::parse(&variant.attrs, &[])?.name_of(ident);
        Ok((name, quote!(Self::#ident), &variant.fields))
    });
    variants.collect()
}

/// The type in the definitions for the Lua language server.
fn lua_type(input: &DeriveInput) -> Result<String> {
    Ok(match &input.data {
        Data::Struct(data) if is_newtype(&data.fields) => "any".into(),
        Data::Enum(data) => {
            let (bare, others): (Vec<_>, Vec<_>) =
                variants_of(data)?.into_iter().partition(|(.., fields)| fields.is_empty());
            let bare = bare.iter().map(|(name, ..)| format!("{name:?}"));
            bare.chain(others.first().map(|_| "table".into())).collect::<Vec<_>>().join("|")
        }
        _ => "table".into(),
    })
}

fn implement(input: &DeriveInput, name: TokenStream, method: TokenStream) -> Result<TokenStream> {
    let mut generics: Generics = input.generics.clone();
    generics.type_params_mut().for_each(|parameter| parameter.bounds.push(parse_quote!(#name)));
    let ((parameters, arguments, bounds), ident) = (generics.split_for_impl(), &input.ident);
    let lua_type = lua_type(input)?;
    Ok(quote! {
        #[automatically_derived]
        impl #parameters #name for #ident #arguments #bounds {
            const LUA_TYPE: &'static str = #lua_type;

            #[allow(unused_variables)]
            #method
        }
    })
}

fn no_unions(input: &DeriveInput) -> Error {
    Error::new_spanned(&input.ident, "a union cannot be converted to or from Lua")
}

pub(crate) fn from_lua(input: &DeriveInput) -> Result<TokenStream> {
    let body = match &input.data {
        Data::Struct(data) => read(quote!(Self), &data.fields)?,
        Data::Enum(data) => {
            let variants = variants_of(data)?;
            let names = variants.iter().map(|(name, ..)| name);
            let arms = variants.iter().enumerate().map(|(position, (_, path, fields))| {
                let value =
                    if fields.is_empty() { quote!(#path {}) } else { read(path.clone(), fields)? };
                Ok(quote!(#position => #value,))
            });
            let arms = arms.collect::<Result<TokenStream>>()?;
            quote!({
                let (variant, value) = ::ciranda::__macros::read_variant(value, cx, &[#(#names),*])?;
                match variant { #arms _ => ::core::unreachable!() }
            })
        }
        Data::Union(_) => return Err(no_unions(input)),
    };
    let method = quote! {
        fn from_lua(value: ::ciranda::Value, cx: &mut ::ciranda::Cx) -> ::ciranda::Result<Self> {
            ::core::result::Result::Ok(#body)
        }
    };
    implement(input, quote!(::ciranda::FromLua), method)
}

pub(crate) fn into_lua(input: &DeriveInput) -> Result<TokenStream> {
    let arms = match &input.data {
        Data::Struct(data) => {
            let (pattern, value) = write(quote!(Self), &data.fields)?;
            quote!(#pattern => ::core::result::Result::Ok(#value))
        }
        Data::Enum(data) => {
            let arms = variants_of(data)?.into_iter().map(|(name, path, fields)| {
                let (pattern, value) = write(path, fields)?;
                let value = if fields.is_empty() { quote!(::ciranda::Value::Nil) } else { value };
                Ok(quote!(#pattern => ::ciranda::__macros::write_variant(#name, #value, cx),))
            });
            arms.collect::<Result<_>>()?
        }
        Data::Union(_) => return Err(no_unions(input)),
    };
    let method = quote! {
        fn into_lua(self, cx: &mut ::ciranda::Cx) -> ::ciranda::Result<::ciranda::Value> {
            match self { #arms }
        }
    };
    implement(input, quote!(::ciranda::IntoLua), method)
}
