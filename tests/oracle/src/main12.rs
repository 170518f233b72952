//! The program that answers for 0.12.

mod since11;

use core12 as cubecl;
use cubecl::ir::pliron::{context::Context, r#type::TypeHandle};
use cubecl::ir::types::pending::{AsyncGroup, GroupTokenType};
use cubecl_oracle::{builders, serve};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Pack(builders::Case),
    Type(since11::types::Question),
}

fn group_token(ctx: &Context, group: &str) -> TypeHandle {
    let group = match group {
        "Warpgroup" => AsyncGroup::Warpgroup,
        "BulkCopy" => AsyncGroup::BulkCopy,
        other => panic!("0.12 has no group {other}"),
    };
    GroupTokenType::get(ctx, group).into()
}

fn main() -> std::io::Result<()> {
    serve(|request| match request {
        Request::Pack(case) => case.pack(since11::builders::pack),
        Request::Type(question) => question.answer(),
    })
}
