//! Writes part of a traced graph as one C function.

use std::collections::{HashMap, HashSet};

use kriglet::Range;
use kriglet::deployed::c::Status;

use super::literal::{CFloat, array};
use super::scopes::{Scopes, TOP};
use super::status_name;
use crate::trace::{Folded, Guard, Id, Neuron, Node, Op, Trace, Whole};

/// A longer expression gets a variable of its own, which keeps the lines short.
const LONGEST: usize = 48;

/// What a function takes and gives.
pub struct Function {
    pub comment: &'static str,
    pub name: &'static str,
    /// Whether it runs for each stored point, and so must be inlined.
    pub is_hot: bool,
    pub parameters: Vec<Parameter>,
    pub answer: Answer,
}

pub enum Parameter {
    One(&'static str, Trace),
    List(&'static str, Vec<Trace>),
    /// A list in flash, of which these are every so many items.
    InFlash(&'static str, Vec<Trace>, usize),
}

pub enum Answer {
    Returned(Trace),
    /// Written to the list of this name.
    List(&'static str, Vec<Trace>),
    /// The same, if the guards hold. It returns a status.
    Guarded(&'static str, Vec<Trace>, Vec<Guard>),
}

/// An expression, and the operator that joins its parts unless it needs no brackets.
#[derive(Clone)]
struct Text(String, Option<&'static str>);

impl Text {
    fn atom(text: impl Into<String>) -> Self {
        Self(text.into(), None)
    }

    fn bracketed(self) -> String {
        if self.1.is_some() { format!("({})", self.0) } else { self.0 }
    }
}

struct Writer<'a> {
    folded: &'a Folded,
    float: CFloat,
    scopes: Scopes,
    /// The statements of each scope.
    lines: Vec<Vec<String>>,
    constants: Vec<String>,
    /// The nodes that have a name by now.
    written: HashMap<Id, String>,
    taken: HashSet<String>,
    /// For each neuron, its layer's array and the length of that.
    layers: HashMap<Id, (String, usize)>,
    arrays: &'a mut Arrays,
}

/// The weights and the biases of the networks, which functions share.
#[derive(Default)]
pub struct Arrays(Vec<(&'static str, Vec<String>, usize)>);

impl Arrays {
    fn name(&mut self, ty: &'static str, items: Vec<String>, per_line: usize) -> String {
        let entry = (ty, items, per_line);
        let index = self.0.iter().position(|known| *known == entry).unwrap_or(self.0.len());
        self.0.extend((index == self.0.len()).then_some(entry));
        format!("LAYER_NUMBERS_{index}")
    }

    pub fn definitions(self) -> impl Iterator<Item = String> {
        let define =
            |(index, (ty, items, per_line))| array(ty, &format!("LAYER_NUMBERS_{index}"), items, per_line);
        self.0.into_iter().enumerate().map(define)
    }
}

impl Function {
    pub fn write(&self, folded: &Folded, float: CFloat, arrays: &mut Arrays) -> String {
        let (real, status) = (float.name(), status_name(Status::Done));
        let (returns, list, outputs, guards) = match &self.answer {
            Answer::Returned(value) => (real, None, std::slice::from_ref(value), &[][..]),
            Answer::List(name, values) => ("void", Some(name), &values[..], &[][..]),
            Answer::Guarded(name, values, guards) => ("int", Some(name), &values[..], &guards[..]),
        };
        let roots = outputs.iter().copied().chain(guards.iter().map(|guard| guard.value));
        let scopes = Scopes::new(folded, roots.map(|root| folded.place(root)));
        let mut writer = Writer {
            folded,
            float,
            lines: vec![vec![]; scopes.count()],
            scopes,
            constants: vec![],
            written: HashMap::new(),
            taken: HashSet::new(),
            layers: HashMap::new(),
            arrays,
        };
        let mut parameters: Vec<String> =
            self.parameters.iter().map(|parameter| writer.declare(parameter)).collect();
        parameters.extend(list.map(|name| format!("{real} *{name}")));
        let mut checked = HashSet::new();
        for guard in guards {
            let check = writer.check(guard);
            writer.lines[TOP]
                .extend(check.filter(|check| checked.insert(check.clone())).into_iter().flatten());
        }
        for (index, &output) in outputs.iter().enumerate() {
            let place = folded.place(output);
            let Text(value, _) = if outputs.len() == 1 { writer.last(place) } else { writer.operand(place) };
            let line = list.map_or(format!("return {value};"), |name| format!("{name}[{index}] = {value};"));
            writer.lines[TOP].push(line);
        }
        writer.lines[TOP].extend((returns == "int").then(|| format!("return {status};")));
        let body: String =
            writer.constants.iter().chain(&writer.lines[TOP]).map(|line| format!("    {line}\n")).collect();
        let (storage, parameters) = (if self.is_hot { "INLINE" } else { "static" }, parameters.join(", "));
        format!("/* {} */\n{storage} {returns} {}({parameters})\n{{\n{body}}}", self.comment, self.name)
    }
}

impl Writer<'_> {
    /// Names a parameter's variables, and gives its declaration.
    fn declare(&mut self, parameter: &Parameter) -> String {
        let real = self.float.name();
        let (name, variables, declaration) = match parameter {
            Parameter::One(name, variable) => {
                (name, std::slice::from_ref(variable), format!("{real} {name}"))
            }
            Parameter::List(name, variables) | Parameter::InFlash(name, variables, _) => {
                (name, &variables[..], format!("const {real} *{name}"))
            }
        };
        let places = || variables.iter().map(|&variable| self.folded.place(variable));
        for (index, place) in places().enumerate() {
            let text = match parameter {
                Parameter::One(..) => name.to_string(),
                Parameter::List(..) => format!("{name}[{index}]"),
                Parameter::InFlash(_, _, stride) => {
                    format!("{}_at({name}, {}u)", self.float.short_name(), stride * index)
                }
            };
            self.written.insert(place, text);
        }
        if places().all(|place| self.scopes.uses[place] == 0) {
            self.constants.push(format!("(void){name};"));
        }
        declaration
    }

    /// The lines that return a guard's status, unless it always holds.
    fn check(&mut self, &Guard { value, range, error }: &Guard) -> Option<[String; 3]> {
        let (place, f) = (self.folded.place(value), self.float.short_name());
        if self.folded.constant(place).is_some_and(|value| range.contains(value)) {
            return None;
        }
        let Text(x, _) = self.operand(place);
        let x = if range == Range::Finite || self.written.contains_key(&place) {
            x
        } else {
            self.define(place, &x)
        };
        let [zero, one] = [0.0, 1.0].map(|value| self.float.literal(value));
        let holds = match (range, self.layers.get(&place)) {
            (Range::Finite, Some((layer, count))) => format!("are_finite_{f}({layer}, {count}u)"),
            (Range::Finite, None) => format!("is_finite_{f}({x})"),
            (Range::Positive, _) => format!("(is_finite_{f}({x}) && ({x} > {zero}))"),
            (Range::NonNegative, _) => format!("(is_finite_{f}({x}) && ({x} >= {zero}))"),
            (Range::ClosedUnit, _) => format!("(({x} >= {zero}) && ({x} <= {one}))"),
            (Range::OpenUnit, _) => format!("(({x} > {zero}) && ({x} < {one}))"),
            (Range::ZeroOrOne, _) => format!("((rank_{f}({x}) == 0) || (rank_{f}({x}) == rank_{f}({one})))"),
            _ => unreachable!("no formula requires {range:?} of an input"),
        };
        Some([format!("if (!{holds}) {{"), format!("    return {};", status_name(error.into())), "}".into()])
    }

    /// A name that the function does not have yet. Each ends in a number, so it hides no other name of the file.
    fn fresh(&mut self, stem: &str) -> String {
        let has_number = stem.ends_with(|last: char| last.is_ascii_digit());
        let numbered = (usize::from(has_number)..).map(|number| format!("{stem}_{number}"));
        let mut names = has_number.then(|| stem.to_owned()).into_iter().chain(numbered);
        names.find(|name| self.taken.insert(name.clone())).expect("the numbers do not end")
    }

    fn name_for(&mut self, id: Id) -> String {
        let stem = match &self.folded.nodes[id] {
            Node::Apply(Op::Add, _) => "sum",
            Node::Apply(Op::Sub, _) => "difference",
            Node::Apply(Op::Mul, _) => "product",
            Node::Apply(Op::Div | Op::Recip, _) => "ratio",
            Node::Apply(Op::Sqrt, _) => "root",
            Node::Apply(Op::Abs, _) => "size",
            Node::Apply(Op::Exp2 | Op::Exp2Neg, _) => "power",
            Node::Apply(Op::Log2, _) => "logarithm",
            Node::Apply(Op::IfLess, _) => "choice",
            _ => "value",
        };
        let name = self.fresh(self.folded.names.get(&id).map_or(stem, String::as_str));
        self.written.insert(id, name.clone());
        name
    }

    fn define(&mut self, id: Id, value: &str) -> String {
        let name = self.name_for(id);
        let line = format!("const {} {name} = {value};", self.float.name());
        let is_constant = self.folded.constant(id).is_some();
        (if is_constant { &mut self.constants } else { &mut self.lines[self.scopes.home[id]] }).push(line);
        name
    }

    /// A node as an operand: its expression if that is short and has no other use, and otherwise a name for it.
    fn operand(&mut self, id: Id) -> Text {
        let text = self.expression(id);
        let is_shared = self.scopes.uses[id] > 1 && self.folded.constant(id).is_none();
        let needs_name = is_shared || text.0.len() > LONGEST || self.folded.names.contains_key(&id);
        if needs_name && !self.written.contains_key(&id) {
            Text::atom(self.define(id, &text.0))
        } else {
            text
        }
    }

    /// The same for a function's only answer, which may be long.
    fn last(&mut self, id: Id) -> Text {
        if self.folded.constant(id).is_some() { self.operand(id) } else { self.expression(id) }
    }

    fn expression(&mut self, id: Id) -> Text {
        if let Some(name) = self.written.get(&id) {
            return Text::atom(name);
        }
        match &self.folded.nodes[id] {
            Node::Constant(bits) => self.number(f64::from_bits(*bits)),
            Node::Apply(Op::IfLess, ids) => self.choice(id, ids),
            Node::Apply(op, ids) => self.operation(*op, ids),
            Node::Whole(Whole::Neuron, ids, _) => {
                self.layer(&Neuron::new(ids));
                Text::atom(&self.written[&id])
            }
            Node::Whole(Whole::Tanh, ids, _) => self.call("tanh", ids),
            Node::Variable(_) | Node::Whole(..) => {
                unreachable!("parameters are named, and the rest are folded")
            }
        }
    }

    fn number(&self, value: f64) -> Text {
        Text(self.float.literal(value), value.is_sign_negative().then_some("negative"))
    }

    fn call(&mut self, function: &str, ids: &[Id]) -> Text {
        let arguments: Vec<String> = ids.iter().map(|&id| self.operand(id).0).collect();
        Text::atom(format!("{function}_{}({})", self.float.short_name(), arguments.join(", ")))
    }

    fn operation(&mut self, op: Op, ids: &[Id]) -> Text {
        let operator = match op {
            Op::Mul if ids[0] == ids[1] => return self.call("square", &ids[..1]),
            Op::Add => "+",
            Op::Sub => "-",
            Op::Mul => "*",
            Op::Div => "/",
            Op::Neg => return Text(format!("-{}", self.operand(ids[0]).bracketed()), Some("negative")),
            Op::Recip => {
                return Text(
                    format!("{} / {}", self.float.literal(1.0), self.operand(ids[0]).bracketed()),
                    Some("/"),
                );
            }
            Op::Abs => return self.call("abs", ids),
            Op::Sqrt => return self.call("sqrt", ids),
            Op::Exp2 => return self.call("exp2", ids),
            Op::Exp2Neg => return self.call("exp2_neg", ids),
            Op::Log2 => return self.call("log2", ids),
            Op::SinTurns => return self.call("sin_turns", ids),
            Op::CosTurns => return self.call("cos_turns", ids),
            Op::Arcsine => return self.call("arcsine", ids),
            Op::Erfc => return self.call("erfc", ids),
            Op::Squarable => return self.call("squarable", ids),
            Op::IfLess | Op::MulAdd | Op::MulMul | Op::SquaredDifferenceAdd => {
                unreachable!("it is no single step")
            }
        };
        let (left, right) = (self.operand(ids[0]), self.operand(ids[1]).bracketed());
        let left = if left.1 == Some(operator) { left.0 } else { left.bracketed() };
        Text(format!("{left} {operator} {right}"), Some(operator))
    }

    fn choice(&mut self, id: Id, ids: &[Id]) -> Text {
        let condition =
            format!("{} < {}", self.operand(ids[0]).bracketed(), self.operand(ids[1]).bracketed());
        let (home, values) = (self.scopes.home[id], [self.operand(ids[2]), self.operand(ids[3])]);
        let bodies = self.scopes.branches[&id]
            .map(|branch| if branch == home { vec![] } else { std::mem::take(&mut self.lines[branch]) });
        if bodies.iter().all(Vec::is_empty)
            && condition.len() + values[0].0.len() + values[1].0.len() < 3 * LONGEST / 2
        {
            let [less, otherwise] = values.map(Text::bracketed);
            return Text(format!("({condition}) ? {less} : {otherwise}"), Some("?"));
        }
        let name = self.name_for(id);
        self.lines[home].push(format!("{} {name};", self.float.name()));
        let openings = [format!("if ({condition}) {{"), "} else {".into()];
        for ((opening, body), Text(value, _)) in openings.into_iter().zip(bodies).zip(values) {
            let indented =
                body.into_iter().chain([format!("{name} = {value};")]).map(|line| format!("    {line}"));
            self.lines[home].extend([opening].into_iter().chain(indented));
        }
        self.lines[home].push("}".into());
        Text::atom(name)
    }

    /// Writes this neuron, and all others on the same inputs, as one call on a table of weights.
    fn layer(&mut self, like: &Neuron<Id>) {
        let (folded, float) = (self.folded, self.float);
        let member = |(id, node): (Id, &'_ Node)| match node {
            Node::Whole(Whole::Neuron, ids, _) if self.scopes.uses[id] > 0 => Some((id, ids.clone())),
            _ => None,
        };
        let mut members: Vec<(Id, Vec<Id>)> = folded.nodes.iter().enumerate().filter_map(member).collect();
        members.retain(|(_, ids)| (Neuron::new(ids).x, Neuron::new(ids).step) == (like.x, like.step));
        let value = |&id: &Id| folded.constant(id).expect("an export has nothing left to learn");
        let weights = members.iter().flat_map(|(_, ids)| Neuron::new(ids).weights).map(value);
        let (function, weights) = match like.step {
            Some(_) => (
                "short_layer",
                self.arrays.name("int16_t", weights.map(|whole| whole.to_string()).collect(), 8),
            ),
            None => (
                "dense_layer",
                self.arrays.name(float.name(), weights.map(|value| float.literal(value)).collect(), 6),
            ),
        };
        let biases = members.iter().map(|(_, ids)| float.literal(value(&Neuron::new(ids).bias))).collect();
        let biases = self.arrays.name(float.name(), biases, 6);
        let step = like.step.map(|step| float.literal(value(&step)) + ", ").unwrap_or_default();
        let (inputs, units, count) = (self.listed(like.x), self.fresh("units"), members.len());
        self.lines[TOP].extend([
            format!("{} {units}[{count}];", float.name()),
            format!("{function}({weights}, {step}{biases}, {inputs}, {}u, {units}, {count}u);", like.x.len()),
        ]);
        for (index, (id, _)) in members.into_iter().enumerate() {
            self.written.insert(id, format!("{units}[{index}]"));
            self.layers.insert(id, (units.clone(), count));
        }
    }

    /// An array of these nodes. If they differ only in their index into other arrays, a loop fills it.
    fn listed(&mut self, ids: &[Id]) -> String {
        let values: Vec<String> = ids.iter().map(|&id| self.expression(id).0).collect();
        let looped = |index: usize| values[index].replace(&format!("[{index}]"), "[i]");
        let pattern = Some(looped(0)).filter(|first| (1..ids.len()).all(|index| looped(index) == *first));
        let is_name = |text: &&str| text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if let Some(whole) = pattern.as_ref().and_then(|pattern| pattern.strip_suffix("[i]")).filter(is_name)
        {
            return whole.into();
        }
        let (name, count) = (self.fresh("inputs"), ids.len());
        self.lines[TOP].push(format!("{} {name}[{count}];", self.float.name()));
        self.lines[TOP].extend(match pattern {
            Some(value) => {
                vec![
                    format!("for (size_t i = 0u; i < {count}u; i++) {{"),
                    format!("    {name}[i] = {value};"),
                    "}".into(),
                ]
            }
            None => values
                .iter()
                .enumerate()
                .map(|(index, value)| format!("{name}[{index}] = {value};"))
                .collect(),
        });
        for (index, &id) in ids.iter().enumerate().filter(|&(_, &id)| self.folded.constant(id).is_none()) {
            self.written.entry(id).or_insert_with(|| format!("{name}[{index}]"));
        }
        name
    }
}
