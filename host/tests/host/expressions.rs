//! The parser, and the errors of the catalogue.

use kriglet_host::expr::Expr;
use kriglet_host::gp::Kernel;
use proptest::prelude::*;

use crate::support::{assert_mentions, rows, seeded};

fn build(text: &str) -> kriglet_host::Result<Vec<Vec<f64>>> {
    let points = rows(&[[0.5, 1.0], [0.25, 0.0]]);
    Kernel::new(&text.parse()?, &points)?.gram(&points)
}

#[test]
fn errors_point_at_the_spot_and_say_what_is_wrong() {
    for (text, marked, message) in [
        ("rbf(1) + matren52(1)", "matren52(1)", "did you mean `matern52`"),
        ("rbf(lenghtscale=1)", "1", "did you mean `lengthscale`"),
        ("rbf(1) - rbf(2)", "-", "only with `+` and `*`"),
        ("rbf(1 2)", "2", "expected `,` or `)`"),
        ("rbf(1e999)", "1e999", "not a finite number"),
        ("2 * rbf", "rbf", "`lengthscale` needs a value"),
        ("rbf(1, 2)", "2", "too many arguments"),
        ("rbf([1, 2, 3])", "[1, 2, 3]", "lists 3 values, but there are 2 inputs"),
        ("rbf(-1)", "-1", "`lengthscale` must be positive"),
        ("rbf(1) * -2", "-2", "`variance` must be non-negative"),
        ("fbm(hurst=1.5)", "1.5", "`hurst` must be in (0, 1]"),
        ("polynomial(2, -1, 1)", "-1", "`bias` must be non-negative"),
        ("polynomial(2.5, 1, 1)", "2.5", "whole number"),
        ("gibbs(cone(0, 1))", "0", "`a` must be positive"),
        ("gibbs(1, base=periodic)", "periodic", "must be one of"),
        ("gibbs(steps([0], [1]))", "[1]", "`values` must be of the length"),
        (
            "neural_net(sigma=[[1, 2, 0], [2, 1, 0], [0, 0, 1]])",
            "[[1, 2, 0], [2, 1, 0], [0, 0, 1]]",
            "semi-definite",
        ),
        ("locally_stationary(fbm(0.5), gaussian(1))", "fbm(0.5)", "must be stationary"),
        ("locally_stationary(rbf([1, 2]), gaussian(-0.2))", "-0.2", "longest lengthscale"),
        ("locally_stationary(matern32(1), gaussian(-0.01))", "-0.01", "`rate` must be non-negative"),
        ("locally_stationary(rbf(1), exponentials([-1], [0]))", "[-1]", "`weights` must be non-negative"),
        ("on(rbf(1), [x3])", "x3", "no column `x3`"),
        ("warped(rbf(1), net([4], 2))", "net([4], 2)", "model file"),
    ] {
        let error = build(text).unwrap_err().to_string();
        let [first, line, carets] = error.lines().collect::<Vec<_>>()[..] else { panic!("{error}") };
        assert_mentions(first, &[message]);
        assert_eq!(&line[carets.find('^').unwrap()..carets.len()], marked, "{error}");
    }
}

#[test]
fn spellings_of_one_kernel_agree() {
    let expected = build("2 * rbf(lengthscale=[3, 3]) + on(fbm(hurst=0.5), inputs=[1])").unwrap();
    assert_eq!(build(" 2.0*(rbf(3,))+on(inputs='X 1',kernel=fbm(fixed(5e-1)))").unwrap(), expected);
}

#[test]
fn expressions_past_the_limits_are_refused() {
    for text in [
        "(".repeat(100_000),
        "1 + ".repeat(1000) + "1",
        " ".repeat(2 << 20),
        "warped(rbf(1), net([9999, 9999], 2))".into(),
    ] {
        assert_mentions(build(&text).unwrap_err(), &["than the limit"]);
    }
}

fn expression() -> impl Strategy<Value = String> {
    let names: Vec<&str> = kriglet_host::catalogue::entries()
        .iter()
        .flat_map(|entry| [&[entry.name], entry.parameters].concat())
        .chain(["fixed", "relu", "x0"])
        .collect();
    let name = prop::sample::select(names);
    let leaf = prop_oneof![
        prop::sample::select(vec!["0", "1", "2", "0.5", "-1", "1e300", "[]", "\"a\"\"b\""]),
        name.clone()
    ]
    .prop_map(String::from);
    leaf.prop_recursive(4, 24, 4, move |inner| {
        prop_oneof![
            4 => (name.clone(), prop::collection::vec(inner.clone(), 0..4)).prop_map(|(name, arguments)| format!("{name}({})", arguments.join(","))),
            1 => prop::collection::vec(inner.clone(), 1..3).prop_map(|items| format!("[{}]", items.join(","))),
            1 => (inner.clone(), "[+*=]", inner).prop_map(|(a, operator, b)| format!("({a}){operator}{b}")),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(20_000))]

    #[test]
    fn any_text_is_an_error_or_a_kernel_that_prints_back(text in prop_oneof![4 => expression(), 1 => "[a-z0-9()\\[\\],=+*.'\" é\n-]{0,30}"]) {
        match text.parse::<Expr>().map(|expr| format!("{expr:#}")) {
            Ok(printed) => prop_assert_eq!(format!("{:#}", printed.parse::<Expr>()?), printed),
            Err(error) => prop_assert!(error.to_string().contains('^')),
        }
        prop_assert!(build(&text).unwrap_or_default().concat().iter().all(|entry| entry.is_finite()));
        if let Ok(kernel) = text.parse() {
            let (data, options) = (crate::support::synthetic(4, 2, 0, |x| (x[0], 0.1)), kriglet_host::fit::Options { kernel: Some(kernel), ..Default::default() });
            prop_assert!(kriglet_host::fit::Likelihood::new(&data, &options).map_or(true, |likelihood| likelihood.start().iter().all(|at| at.is_finite())));
        }
    }
}
