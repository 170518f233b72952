//! The program that answers for the releases up to 0.11.

mod body;
mod kernels;
mod launcher;
mod launcher06;
mod nested;
mod signature;
mod since11;

use core11 as cubecl;
use cubecl::ir::pliron::{context::Context, r#type::TypeHandle};
use cubecl_oracle::{builders, scalars, serve};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Pack(builders::Case),
    Launch(launcher::Launch),
    Nested(nested::Launch),
    Type(since11::types::Question),
    Body(body::Body),
    Signature(signature::Signature),
    Kernel(kernels::Kernel),
}

fn group_token(_: &Context, _: &str) -> TypeHandle {
    panic!("0.11 has no group token")
}

fn main() -> std::io::Result<()> {
    serve(|request| match request {
        Request::Pack(case) => case.pack(since11::builders::pack),
        Request::Launch(launch) => launch.record(),
        Request::Nested(launch) => launch.record(),
        Request::Type(question) => question.answer(),
        Request::Body(body) => body.emit().into(),
        Request::Signature(signature) => signature.emit().into(),
        Request::Kernel(kernel) => kernel.emit().into(),
    })
}
