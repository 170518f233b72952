//! The text of the IR's types, and their answers to each query.

use super::ir::interfaces::memory_slot::DestructurableTypeInterface;
use super::ir::interfaces::{HasElementType, IndexableType, TypedExt};
use super::ir::pliron::builtin::types::{IntegerType, Signedness};
use super::ir::pliron::context::Context;
use super::ir::pliron::printable::Printable;
use super::ir::pliron::r#type::{TypeHandle, type_cast};
use super::ir::types::aggregate::{CheckedPtrType, SliceType, index_attr};
use super::ir::types::barrier::{BarrierLevel, BarrierTokenType, BarrierType};
use super::ir::types::cuda::TensorMapType;
use super::ir::types::matrix::MatrixType;
use super::ir::types::scalar::{Complex32Type, Complex64Type, PoisonType};
use super::ir::types::spirv::{ClampMode, TensorLayoutType, TensorViewType};
use super::ir::types::*;
use super::ir::{AddressSpace, ContextExt};
use cubecl_oracle::attempt;
use cubecl_oracle::scalars::Address;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{address, scalar};
use crate::group_token;

/// A type as the name of its Python class, with the arguments of its constructor.
#[derive(Deserialize)]
enum Tree {
    Scalar((String,)),
    Integer(u32, String),
    Complex((Box<Tree>,)),
    Vector(Box<Tree>, usize),
    Atomic((Box<Tree>,)),
    Pointer(Box<Tree>, AddressSpace),
    Array(Box<Tree>, usize),
    RuntimeArray((Box<Tree>,)),
    Slice((Box<Tree>,)),
    CheckedPtr((Box<Tree>,)),
    Matrix(
        MatrixIdent,
        (usize, usize, usize),
        Box<Tree>,
        MatrixLayout,
        MatrixScope,
    ),
    Barrier((BarrierLevel,)),
    BarrierToken((Box<Tree>,)),
    GroupToken((String,)),
    TensorLayout(usize, ClampMode),
    TensorView(usize, bool, Vec<usize>),
    TensorMap(),
    Bytes(),
    Poison(),
}

impl Tree {
    fn build(&self, ctx: &Context) -> TypeHandle {
        match self {
            Self::Scalar((name,)) => scalar(name).to_type(ctx),
            Self::Integer(width, signedness) => {
                let signedness = match &**signedness {
                    "signed" => Signedness::Signed,
                    "unsigned" => Signedness::Unsigned,
                    _ => Signedness::Signless,
                };
                IntegerType::get(ctx, *width, signedness).into()
            }
            Self::Complex((part,)) => match part.build(ctx).size(ctx) {
                4 => Complex32Type::get(ctx).into(),
                _ => Complex64Type::get(ctx).into(),
            },
            Self::Vector(inner, width) => VectorType::get(ctx, inner.build(ctx), *width).into(),
            Self::Atomic((inner,)) => AtomicType::get(ctx, inner.build(ctx)).into(),
            Self::Pointer(inner, space) => PointerType::get(ctx, inner.build(ctx), *space).into(),
            Self::Array(inner, length) => ArrayType::get(ctx, inner.build(ctx), *length).into(),
            Self::RuntimeArray((inner,)) => RuntimeArrayType::get(ctx, inner.build(ctx)).into(),
            Self::Slice((inner,)) => SliceType::get(ctx, inner.build(ctx)).into(),
            Self::CheckedPtr((inner,)) => CheckedPtrType::get(ctx, inner.build(ctx)).into(),
            Self::Matrix(ident, shape, inner, layout, scope) => {
                let inner = inner.build(ctx);
                MatrixType::get(ctx, *ident, (*shape).into(), inner, *layout, *scope).into()
            }
            Self::Barrier((level,)) => BarrierType::get(ctx, *level).into(),
            Self::BarrierToken((barrier,)) => {
                let Self::Barrier((level,)) = **barrier else {
                    panic!("a token needs a barrier")
                };
                BarrierTokenType::get(ctx, BarrierType::get(ctx, level)).into()
            }
            Self::GroupToken((group,)) => group_token(ctx, group),
            Self::TensorLayout(rank, mode) => TensorLayoutType::get(ctx, *rank, *mode).into(),
            Self::TensorView(rank, has_dims, permutation) => {
                TensorViewType::get(ctx, *rank, *has_dims, permutation.clone()).into()
            }
            Self::TensorMap() => TensorMapType::get(ctx).into(),
            Self::Bytes() => BytesType::get(ctx).into(),
            Self::Poison() => PoisonType::get(ctx).into(),
        }
    }
}

#[derive(Deserialize)]
pub struct Question {
    address_type: Address,
    #[serde(rename = "type")]
    tree: Tree,
}

impl Question {
    /// The text of the type, and each query that does not panic. Types are given as their text.
    pub fn answer(&self) -> Value {
        let mut context = Context::new();
        context.set_address_type(address(self.address_type));
        let ctx = &context;
        let ty = self.tree.build(ctx);
        let text = |ty: TypeHandle| ty.disp(ctx).to_string();
        let object = ty.deref(ctx);
        let matrix = object.downcast_ref::<MatrixType>();

        let mut answers = Map::new();
        let mut ask = |query: &str, call: &dyn Fn() -> Value| {
            if let Ok(answer) = attempt(call) {
                answers.insert(query.into(), answer);
            }
        };
        ask("text", &|| text(ty).into());
        ask("size", &|| ty.size(ctx).into());
        ask("size_bits", &|| ty.size_bits(ctx).into());
        ask("align", &|| ty.align(ctx).into());
        ask("vector_size", &|| ty.vector_size(ctx).into());
        ask("packing_factor", &|| ty.packing_factor(ctx).into());
        ask("scalar_ty", &|| text(ty.scalar_ty(ctx)).into());
        ask("scalar_type", &|| {
            text(ty.try_get_scalar_ty(ctx).unwrap()).into()
        });
        ask("unpacked_size_bits", &|| match matrix {
            Some(matrix) => matrix.unpacked_elem_size_bits(ctx).into(),
            None => ty.unpacked_size_bits(ctx).into(),
        });
        ask("element_type", &|| {
            json!(
                type_cast::<dyn HasElementType>(&*object)
                    .unwrap()
                    .element_type(ctx)
                    .map(text)
            )
        });
        ask("indexed_type", &|| {
            text(
                type_cast::<dyn IndexableType>(&*object)
                    .unwrap()
                    .indexed_type(ctx),
            )
            .into()
        });
        ask("subelements", &|| {
            let whole = type_cast::<dyn DestructurableTypeInterface>(&*object).unwrap();
            let parts = whole.subelement_index_map(ctx).unwrap();
            (0..parts.len())
                .map(|index| text(parts[&index_attr(index)]))
                .collect()
        });
        ask("num_elems", &|| {
            matrix
                .map(|it| it.shape.num_elems(it.ident))
                .unwrap()
                .into()
        });
        ask("fp8_format", &|| {
            let it = Fp8Format::of_type(ctx, ty).unwrap();
            let largest = f64::from(it.max_value());
            json!([
                it.exponent_bits(),
                it.mantissa_bits(),
                it.bias(),
                largest,
                it.max_code(),
                it.has_infinity()
            ])
        });
        answers.into()
    }
}
