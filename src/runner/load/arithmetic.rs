//! Makes a query's numbers exact or an error. Left alone, the engine wraps integers around and rounds in casts.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::compute::kernels::numeric;
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult};
use datafusion::common::{Column, DFSchema, DataFusionError, Result, ScalarValue};
use datafusion::logical_expr::expr::{Cast, TryCast};
use datafusion::logical_expr::{
    BinaryExpr, ColumnarValue, Expr, ExprSchemable, LogicalPlan, Operator, Projection, ReturnFieldArgs,
    ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, cast, lit,
};
use datafusion::optimizer::AnalyzerRule;

use super::exact;
use super::rewriting::rewrite_expressions;
use crate::model::error::Error;

/// Runs after the engine has made the types of all operands agree.
#[derive(Debug)]
pub struct ExactNumbers;

impl AnalyzerRule for ExactNumbers {
    fn name(&self) -> &str {
        "exact_numbers"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let rewrite_node = |plan: LogicalPlan| {
            let promised = plan.schema().clone();
            rewrite_expressions(plan, rewrite)?.map_data(|plan| narrow_again(plan, &promised))
        };
        plan.transform_up_with_subqueries(rewrite_node).data()
    }
}

fn rewrite(mut expression: Expr, inputs: &DFSchema) -> Transformed<Expr> {
    let type_of = |expression: &Expr| expression.get_type(inputs).unwrap_or(DataType::Null);
    let call = |operation, result, arguments| Transformed::yes(Exact::call(operation, result, arguments));
    match &mut expression {
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: op @ (Operator::Plus | Operator::Minus | Operator::Multiply),
            right,
        }) if type_of(left).is_integer() && type_of(left) == type_of(right) => {
            let (mut operators, mut operands) = chain_in(left);
            operators.push(*op);
            operands.push(*right.clone());
            call(Operation::Checked(operators), type_of(left), operands)
        }
        Expr::Negative(value) if type_of(value).is_signed_integer() => {
            let zero = ScalarValue::new_zero(&type_of(value)).unwrap_or(ScalarValue::Null);
            call(Operation::Checked(vec![Operator::Minus]), type_of(value), vec![lit(zero), *value.clone()])
        }
        Expr::Cast(Cast { expr, field }) if may_round(&type_of(expr), field.data_type()) => {
            call(Operation::Cast, field.data_type().clone(), vec![*expr.clone()])
        }
        Expr::TryCast(TryCast { expr, field }) if may_round(&type_of(expr), field.data_type()) => {
            call(Operation::TryCast, field.data_type().clone(), vec![*expr.clone()])
        }
        Expr::AggregateFunction(function) if function.func.name() == "sum" => {
            let widened = widen(&mut function.params.args, inputs);
            Transformed::new_transformed(expression, widened)
        }
        Expr::WindowFunction(function) if function.fun.name() == "sum" => {
            let widened = widen(&mut function.params.args, inputs);
            Transformed::new_transformed(expression, widened)
        }
        _ => Transformed::no(expression),
    }
}

/// A long sum becomes one call. The time to plan nested calls grows with the cube of their depth.
fn chain_in(expression: &Expr) -> (Vec<Operator>, Vec<Expr>) {
    if let Expr::ScalarFunction(call) = expression
        && let Some(Exact { operation: Operation::Checked(operators), .. }) = call.func.inner().downcast_ref()
    {
        return (operators.clone(), call.args.clone());
    }
    (Vec::new(), vec![expression.clone()])
}

fn may_round(from: &DataType, to: &DataType) -> bool {
    let places = |data_type: &DataType| match data_type {
        DataType::Decimal32(_, scale)
        | DataType::Decimal64(_, scale)
        | DataType::Decimal128(_, scale)
        | DataType::Decimal256(_, scale) => Some(*scale),
        other => other.is_integer().then_some(0),
    };
    let outgrows_a_double = matches!(from, DataType::Int64 | DataType::UInt64) && *to == DataType::Float64;
    outgrows_a_double
        || places(to).is_some_and(|kept| {
            from.is_floating()
                || (from.is_string() && !to.is_integer())
                || places(from).is_some_and(|given| given > kept)
        })
}

/// Gives a sum a type so wide that it cannot wrap around.
fn widen(arguments: &mut [Expr], inputs: &DFSchema) -> bool {
    let [argument] = arguments else { return false };
    let wider = match argument.get_type(inputs) {
        Ok(DataType::Decimal128(27.., scale)) => DataType::Decimal256(60, scale),
        Ok(narrow) if narrow.is_integer() => DataType::Decimal128(20, 0),
        _ => return false,
    };
    *argument = cast(argument.clone(), wider);
    true
}

/// Casts widened sums back to the types that the rest of the plan expects, which fails if they do not fit.
fn narrow_again(plan: LogicalPlan, promised: &DFSchema) -> Result<LogicalPlan> {
    let pairs = || plan.schema().iter().zip(promised.fields());
    let sums = matches!(plan, LogicalPlan::Aggregate(_) | LogicalPlan::Window(_));
    if !sums || pairs().all(|((_, field), promised)| field.data_type() == promised.data_type()) {
        return Ok(plan);
    }
    let columns = pairs().map(|((table, field), promised)| {
        let column = Expr::Column(Column::from((table, field)));
        match field.data_type() == promised.data_type() {
            true => column,
            false => Exact::call(Operation::Cast, promised.data_type().clone(), vec![column])
                .alias_qualified(table.cloned(), field.name()),
        }
    });
    Ok(LogicalPlan::Projection(Projection::try_new(columns.collect(), Arc::new(plan))?))
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Operation {
    /// Applied from left to right.
    Checked(Vec<Operator>),
    Cast,
    TryCast,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Exact {
    name: String,
    operation: Operation,
    result: DataType,
    signature: Signature,
}

impl Exact {
    fn call(operation: Operation, result: DataType, arguments: Vec<Expr>) -> Expr {
        let signature = Signature::any(arguments.len(), Volatility::Immutable);
        ScalarUDF::new_from_impl(Self { name: format!("{operation:?}<{result}>"), operation, result, signature })
            .call(arguments)
    }

    fn compute(&self, arrays: &[ArrayRef]) -> Result<ArrayRef, Error> {
        let operators = match &self.operation {
            Operation::Cast => return exact::convert(&arrays[0], &self.result),
            Operation::TryCast => return exact::convert_or_null(&arrays[0], &self.result),
            Operation::Checked(operators) => operators,
        };
        let step = |left: ArrayRef, (operator, right): (&Operator, &ArrayRef)| match operator {
            Operator::Plus => numeric::add(&left, right),
            Operator::Minus => numeric::sub(&left, right),
            _ => numeric::mul(&left, right),
        };
        let result = operators.iter().zip(&arrays[1..]).try_fold(arrays[0].clone(), step);
        result.map_err(|error| Error::invalid(format!("{error}; cast to a decimal for more room")))
    }
}

impl ScalarUDFImpl for Exact {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.result.clone())
    }

    fn return_field_from_args(&self, arguments: ReturnFieldArgs) -> Result<FieldRef> {
        let nullable =
            self.operation == Operation::TryCast || arguments.arg_fields.iter().any(|field| field.is_nullable());
        Ok(Arc::new(Field::new(&self.name, self.result.clone(), nullable)))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let computed = self.compute(&ColumnarValue::values_to_arrays(&call.args)?);
        let array = computed.map_err(|error| DataFusionError::External(error.within("in the query").into()))?;
        match call.args.iter().all(|argument| matches!(argument, ColumnarValue::Scalar(_))) {
            true => Ok(ScalarValue::try_from_array(&array, 0)?.into()),
            false => Ok(array.into()),
        }
    }
}
