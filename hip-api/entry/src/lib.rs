//! The attribute that turns a Rust function into a HIP entry point.

use proc_macro::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Error, FnArg, Ident, Pat, PatType, Result, Signature, Visibility, parse_macro_input};

/// Turns `pub fn name(hip: &Hip, parameters) -> Result<()>` into `pub extern "C" fn name(parameters) -> Status`,
/// whose body runs inside `crate::entry::with_runtime`. The `hip` parameter may be left out.
///
/// `#[entry(without_runtime)]` is for calls that work with no GPU.
#[proc_macro_attribute]
pub fn entry(mode: TokenStream, function: TokenStream) -> TokenStream {
    let mode = parse_macro_input!(mode as Option<Ident>);
    let function = parse_macro_input!(function as Function);
    expand(mode, function).unwrap_or_else(Error::into_compile_error).into()
}

struct Function {
    attributes: Vec<Attribute>,
    visibility: Visibility,
    signature: Signature,
    /// Left unparsed, since printing it again would lose the grouping of a macro's `$expr` arguments.
    body: proc_macro2::Group,
}

impl Parse for Function {
    fn parse(input: ParseStream) -> Result<Self> {
        Ok(Self {
            attributes: input.call(Attribute::parse_outer)?,
            visibility: input.parse()?,
            signature: input.parse()?,
            body: input.parse()?,
        })
    }
}

fn expand(mode: Option<Ident>, function: Function) -> Result<proc_macro2::TokenStream> {
    let Function { attributes, visibility, signature, body } = function;
    let mut parameters = Vec::new();
    for input in &signature.inputs {
        match input {
            FnArg::Typed(parameter) => parameters.push(parameter),
            FnArg::Receiver(_) => return Err(Error::new_spanned(input, "an entry point is not a method")),
        }
    }

    let takes_runtime = parameters.first().and_then(|first| name_of(first)).is_some_and(|name| name == "hip");
    let runtime = match mode {
        Some(_) => quote!(),
        None if takes_runtime => parameters.remove(0).to_token_stream(),
        None => quote!(_),
    };
    let runner = mode.map_or(quote!(with_runtime), Ident::into_token_stream);
    let arguments = parameters.iter().map(|parameter| argument_for_tracers(parameter));
    let Signature { safety, ident, output, .. } = &signature;
    let name = ident.to_string();
    Ok(quote! {
        #(#attributes)*
        #visibility #safety extern "C" fn #ident(#(#parameters),*) -> crate::Status {
            let _watched = if crate::tracer::is_watched() {
                Some(crate::tracer::watch(#name, &[#(#arguments),*]))
            } else {
                None
            };
            crate::entry::#runner(#name, move |#runtime| #output #body)
        }
    })
}

fn name_of(parameter: &PatType) -> Option<&Ident> {
    match &*parameter.pat {
        Pat::Ident(binding) => Some(&binding.ident),
        _ => None,
    }
}

/// A parameter that has no name keeps its place, with no value.
fn argument_for_tracers(parameter: &PatType) -> proc_macro2::TokenStream {
    match name_of(parameter) {
        Some(name) => quote!(crate::tracer::Argument::of(stringify!(#name), &#name)),
        None => quote!(crate::tracer::Argument::of("_", &())),
    }
}
