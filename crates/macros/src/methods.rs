//! `#[methods]`: the functions and constants of an `impl` block as members of a class.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{
    Attribute, Error, FnArg, GenericParam, Ident, ImplItem, ImplItemConst, ImplItemFn, ItemImpl,
    Pat, ReceiverKind, Result, ReturnType, Signature, Type,
};

use crate::at;
use crate::attributes::Options;

pub(crate) fn expand(options: TokenStream, mut block: ItemImpl) -> TokenStream {
    let registration = register(options, &block).unwrap_or_else(|error| {
        // With an empty registration, the one mistake is the only error.
        let empty = implement(&block, quote!(Threaded), TokenStream::new());
        let error = error.into_compile_error();
        quote!(#error #empty)
    });
    for item in &mut block.items {
        if let ImplItem::Fn(ImplItemFn { attrs, .. })
        | ImplItem::Const(ImplItemConst { attrs, .. }) = item
        {
            attrs.retain(|attribute| !attribute.path().is_ident("lua"));
        }
    }
    quote!(#block #registration)
}

fn register(options: TokenStream, block: &ItemImpl) -> Result<TokenStream> {
    let threading = match options.to_string().as_str() {
        "" => quote!(Threaded),
        "local" => quote!(Local),
        _ => return Err(Error::new_spanned(options, "the only option is `local`")),
    };
    if let Some((path, _)) = &block.trait_ {
        return Err(Error::new_spanned(path, "`#[methods]` goes on a type's own `impl` block"));
    }
    let members = block.items.iter().map(|item| match item {
        ImplItem::Fn(function) => Ok(statement(&function.attrs, member(function)?)),
        ImplItem::Const(constant) => {
            let (options, ident) = (Options::parse(&constant.attrs, &["skip"])?, &constant.ident);
            let (name, text) = (options.name_of(ident), &options.text);
            let calls = quote_spanned! {at(&constant.ty)=>
                .constant(#name, Self::#ident).document(#name, &[], #text)
            };
            Ok(statement(&constant.attrs, (!options.has("skip")).then_some(calls)))
        }
        _ => Ok(TokenStream::new()),
    });
    Ok(implement(block, threading, members.collect::<Result<_>>()?))
}

/// Makes `calls` on the builder, in the configurations that have their item.
fn statement(attributes: &[Attribute], calls: Option<TokenStream>) -> TokenStream {
    let conditions = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    calls.map(|calls| quote!(#(#conditions)* let class = class #calls;)).unwrap_or_default()
}

fn implement(block: &ItemImpl, threading: TokenStream, members: TokenStream) -> TokenStream {
    let ((parameters, _, bounds), ty) = (block.generics.split_for_impl(), &block.self_ty);
    quote! {
        #[automatically_derived]
        impl #parameters ::ciranda::Methods for #ty #bounds {
            type Threading = ::ciranda::__macros::#threading;

            #[allow(clippy::let_and_return, clippy::unit_arg, clippy::needless_question_mark)]
            fn add_methods(
                class: ::ciranda::Class<'_, Self, Self::Threading>,
            ) -> ::ciranda::Class<'_, Self, Self::Threading> {
                #members
                class
            }
        }
    }
}

/// A function's parameters, sorted into those that scripts pass and the others.
struct Parameters {
    /// The type in which the object arrives, if this is a method.
    object: Option<TokenStream>,
    /// The name, the variable and the type of each that a script passes after the object.
    passed: Vec<(String, Ident, Type)>,
    /// The arguments for the function, in its own order.
    arguments: Vec<TokenStream>,
}

/// Whether the type's last segment, behind any reference, is `name`.
fn is_named(ty: &Type, name: &str) -> bool {
    match ty {
        Type::Reference(reference) => is_named(&reference.elem, name),
        Type::Group(group) => is_named(&group.elem, name),
        Type::Path(path) => path.path.segments.last().is_some_and(|last| last.ident == name),
        _ => false,
    }
}

fn parameters(signature: &Signature) -> Result<Parameters> {
    let mut found = Parameters { object: None, passed: Vec::new(), arguments: Vec::new() };
    let is_async = signature.asyncness.is_some();
    for input in &signature.inputs {
        let refuse = |message| Err(Error::new_spanned(input, message));
        let argument = match input {
            FnArg::Receiver(_) if is_async => {
                return refuse(
                    "no borrow can last across an `await`: take `cx: AsyncCx, this: UserData`, \
                     and borrow the object inside `cx.with`",
                );
            }
            FnArg::Receiver(receiver) => {
                let (object, argument) = match &receiver.kind {
                    ReceiverKind::Reference(_, _, mutable) => {
                        (quote!(&#mutable Self), quote!(this))
                    }
                    ReceiverKind::Value => (quote!(::ciranda::UserData), quote!(this.take(cx)?)),
                    _ => return refuse("a method takes `&self`, `&mut self` or `self`"),
                };
                found.object = Some(object);
                argument
            }
            FnArg::Typed(typed) if is_named(&typed.ty, "Cx") || is_named(&typed.ty, "AsyncCx") => {
                match (is_async, is_named(&typed.ty, "AsyncCx")) {
                    (true, false) => return refuse("an async function takes `cx: AsyncCx`"),
                    (false, true) => return refuse("only an async function has an `AsyncCx`"),
                    _ => quote!(cx),
                }
            }
            FnArg::Typed(typed) if is_async && matches!(*typed.ty, Type::Reference(_)) => {
                return refuse("an async function owns its arguments: take `String` for `&str`");
            }
            FnArg::Typed(typed) => {
                let name = match &*typed.pat {
                    Pat::Ident(pattern) => pattern.ident.unraw().to_string(),
                    _ => String::new(),
                };
                if name == "this" && found.object.is_none() && found.passed.is_empty() {
                    found.object = Some(typed.ty.to_token_stream());
                    quote!(this)
                } else {
                    let variable = format_ident!("argument_{}", found.passed.len());
                    found.passed.push((name, variable.clone(), (*typed.ty).clone()));
                    quote!(#variable)
                }
            }
        };
        found.arguments.push(argument);
    }
    Ok(found)
}

/// An expression that calls the function, and gives a `ciranda::Result` of what it returns.
fn call(signature: &Signature, arguments: &[TokenStream]) -> TokenStream {
    let (ident, wait) = (&signature.ident, signature.asyncness.map(|_| quote!(.await)));
    let call = quote_spanned!(at(ident)=> Self::#ident(#(#arguments),*) #wait);
    match &signature.output {
        ReturnType::Type(_, ty) if matches!(**ty, Type::Reference(_)) => {
            quote_spanned!(at(ty)=> ::ciranda::__macros::results(::std::borrow::ToOwned::to_owned(#call)))
        }
        ReturnType::Type(_, ty) if is_named(ty, "Result") => quote_spanned! {at(ty)=>
            #call.map_err(::ciranda::Error::external).and_then(::ciranda::__macros::results)
        },
        output => quote_spanned!(at(output)=> ::ciranda::__macros::results(#call)),
    }
}

/// The calls on the class's builder that add one function.
fn member(function: &ImplItemFn) -> Result<Option<TokenStream>> {
    let (options, signature) =
        (Options::parse(&function.attrs, &["get", "set", "skip"])?, &function.sig);
    if options.has("skip") {
        return Ok(None);
    }
    let refuse = |message| Err(Error::new_spanned(&signature.ident, message));
    if signature.generics.params.iter().any(|it| !matches!(it, GenericParam::Lifetime(_))) {
        return refuse("a script cannot call a generic function; `#[lua(skip)]` leaves it out");
    }
    let Parameters { object, passed, arguments } = parameters(signature)?;
    let (is_async, is_get, is_set) =
        (signature.asyncness.is_some(), options.has("get"), options.has("set"));
    if is_get && (is_async || is_set || object.is_none() || !passed.is_empty()) {
        return refuse("a getter is not async, and takes only the object and perhaps the `Cx`");
    } else if is_set && (is_async || object.is_none() || passed.len() != 1) {
        return refuse(
            "a setter is not async, and takes `&mut self`, the value and perhaps the `Cx`",
        );
    }
    let ident = signature.ident.unraw().to_string();
    let name = options.name_or(ident.strip_prefix("set_").filter(|_| is_set).unwrap_or(&ident));
    let kind = match &object {
        _ if is_get => "getter",
        _ if is_set => "setter",
        _ if name.starts_with("__") => "meta",
        Some(_) => "method",
        None => "constructor",
    };

    let (names, text) = (passed.iter().map(|(name, ..)| name), &options.text);
    let (variables, types): (Vec<_>, Vec<_>) = passed.iter().map(|(_, v, ty)| (v, ty)).unzip();
    let (call, object) = (call(signature, &arguments), object.as_slice());
    let this = object.iter().map(|_| Ident::new("this", Span::call_site())).collect::<Vec<_>>();
    let span = at(&signature.ident);
    let closure = match (is_async, kind) {
        (false, _) => {
            quote_spanned!(span=> |cx: &mut ::ciranda::Cx #(, #this: #object)* #(, #variables: #types)*| #call)
        }
        (true, "method") => {
            quote_spanned!(span=> |cx, this, (#(#variables,)*): (#(#types,)*)| async move { #call })
        }
        (true, _) => quote_spanned! {span=>
            |cx, (#(#this,)* #(#variables,)*): (#(#object,)* #(#types,)*)| async move { #call }
        },
    };
    let add = Ident::new(&if is_async { format!("async_{kind}") } else { kind.into() }, span);
    let document = (!is_set).then(|| quote!(.document(#name, &[#(#names),*], #text)));
    let checks = types
        .iter()
        .filter(|_| !is_async)
        .map(|ty| quote_spanned!(at(ty)=> ::ciranda::__macros::parameter::<#ty, _>();));
    Ok(Some(quote!(.#add(#name, { #(#checks)* #closure }) #document)))
}
