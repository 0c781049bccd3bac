//! The kernels, and the envelopes of the locally stationary one.

use kriglet::kernel::envelope::{Exponentials, Gaussian};
use kriglet::kernel::{self, Kernel, base};
use kriglet::number::Number;

use super::erased::{AnyEnvelope, AnyKernel, List, envelope};
use super::facts::{KernelFacts, Origin, Rescaling, Scaling, Variance, Zero};
use super::unknowns::{Belief, Guess};
use super::wrappers::has_numbers;
use super::{Built, Call, Code, Entry, Scope, bind, build, compose, fields, networks, spectrum, warps};
use crate::Result;
use crate::expr::Expr;
use crate::trace::Trace;

pub type Made = Result<(AnyKernel, Code)>;

/// A kernel whose parameters carry the data's units, and move with its origin.
const IN_DATA_UNITS: KernelFacts =
    KernelFacts { origin: Origin::Followed, variance: Variance::Missing, scaling: Scaling::Own };
const WIDE_NET: KernelFacts = KernelFacts {
    origin: Origin::AddedBack,
    variance: Variance::Missing,
    scaling: Scaling::Rescaled(|call| {
        call.lacks(&["weight"]).then_some(Rescaling { zero: Zero::Learned, learns_widths: true })
    }),
};

pub const KERNELS: &[Entry<AnyKernel, KernelFacts>] = &[
    Entry {
        name: "rbf",
        parameters: &["lengthscale"],
        build: |call| radial::<base::Rbf>(call, "kernel::Rbf"),
        facts: IN_DATA_UNITS,
        trials: &[("rbf($p)", "rbf")],
    },
    Entry {
        name: "matern12",
        parameters: &["lengthscale"],
        build: |call| radial::<base::Matern12>(call, "kernel::Matern12"),
        facts: IN_DATA_UNITS,
        trials: &[("matern12($p)", "matern12")],
    },
    Entry {
        name: "matern32",
        parameters: &["lengthscale"],
        build: |call| radial::<base::Matern32>(call, "kernel::Matern32"),
        facts: IN_DATA_UNITS,
        trials: &[("matern32($p)", "matern32")],
    },
    Entry {
        name: "matern52",
        parameters: &["lengthscale"],
        build: |call| radial::<base::Matern52>(call, "kernel::Matern52"),
        facts: IN_DATA_UNITS,
        trials: &[("matern52($p)", "matern52")],
    },
    Entry {
        name: "rational_quadratic",
        parameters: &["lengthscale", "alpha"],
        build: rational_quadratic,
        facts: IN_DATA_UNITS,
        trials: &[("rational_quadratic($p, $P)", "rational_quadratic")],
    },
    Entry {
        name: "periodic",
        parameters: &["lengthscale", "period"],
        build: periodic,
        facts: IN_DATA_UNITS,
        trials: &[("periodic($p, $p)", "periodic")],
    },
    Entry {
        name: "linear",
        parameters: &["bias", "slope", "offset"],
        build: linear,
        facts: IN_DATA_UNITS,
        trials: &[("linear($Z, $z, $r)", "linear")],
    },
    Entry {
        name: "polynomial",
        parameters: &["degree", "bias", "slope"],
        build: polynomial,
        facts: KernelFacts {
            origin: Origin::AddedBack,
            variance: Variance::Missing,
            scaling: Scaling::Rescaled(|call| {
                call.lacks(&["slope"]).then_some(Rescaling { zero: Zero::Mean, learns_widths: false })
            }),
        },
        trials: &[("polynomial(3, $Z, $z)", "polynomial(3)")],
    },
    Entry {
        name: "fbm",
        parameters: &["hurst"],
        build: fbm,
        facts: KernelFacts {
            origin: Origin::AddedBack,
            variance: Variance::Missing,
            scaling: Scaling::Rescaled(|call| {
                Some(Rescaling { zero: Zero::BelowData, learns_widths: call.scope.inputs() > 1 })
            }),
        },
        trials: &[("fbm($U)", "fbm")],
    },
    Entry {
        name: "mlp",
        parameters: &["weight", "bias"],
        build: networks::mlp,
        facts: KernelFacts {
            origin: Origin::AddedBack,
            variance: Variance::Missing,
            scaling: Scaling::Rescaled(|call| {
                call.lacks(&["weight"]).then_some(Rescaling { zero: Zero::Learned, learns_widths: false })
            }),
        },
        trials: &[("mlp($z, $Z)", "mlp")],
    },
    Entry {
        name: "neural_net",
        parameters: &["weight", "bias", "sigma"],
        build: networks::neural_net,
        facts: KernelFacts {
            origin: Origin::AddedBack,
            variance: Variance::Missing,
            scaling: Scaling::Rescaled(|call| {
                call.lacks(&["weight", "sigma"])
                    .then_some(Rescaling { zero: Zero::Learned, learns_widths: false })
            }),
        },
        trials: &[
            ("neural_net($z, $Z)", "neural_net"),
            ("neural_net(sigma=$M)", "neural_net(sigma=[[2, 0.3, -0.2], [0.3, 1.3, 0.1], [-0.2, 0.1, 1.5]])"),
        ],
    },
    Entry {
        name: "deep_net",
        parameters: &["depth", "activation", "weight", "bias"],
        build: networks::wide_net::<false>,
        facts: WIDE_NET,
        trials: &[
            ("deep_net(3, relu, $Z, $Z)", "deep_net(2, relu)"),
            ("deep_net(2, erf, $Z, $Z)", "deep_net(2, erf)"),
        ],
    },
    Entry {
        name: "neural_tangent",
        parameters: &["depth", "activation", "weight", "bias"],
        build: networks::wide_net::<true>,
        facts: WIDE_NET,
        trials: &[
            ("neural_tangent(3, relu, $Z, $Z)", "neural_tangent(2, relu)"),
            ("neural_tangent(2, erf, $Z, $Z)", "neural_tangent(2, erf)"),
        ],
    },
    Entry {
        name: "gibbs",
        parameters: &["lengthscale", "base"],
        build: gibbs,
        facts: KernelFacts {
            origin: Origin::Followed,
            variance: Variance::Missing,
            scaling: Scaling::Rescaled(gibbs_rescaling),
        },
        trials: &[
            ("gibbs($F)", "gibbs"),
            ("gibbs($F, matern12)", "gibbs(cone, matern12)"),
            ("gibbs($f, matern32)", "gibbs([log_linear, constant], matern32)"),
            ("gibbs($f, matern52)", "gibbs([knots, knots(along=1)], matern52)"),
        ],
    },
    Entry {
        name: "scaled",
        parameters: &["kernel", "amplitude"],
        build: scaled,
        facts: KernelFacts {
            origin: Origin::Followed,
            variance: Variance::OfItsKernel,
            scaling: Scaling::Own,
        },
        trials: &[("scaled($K, $F)", "scaled(rbf)")],
    },
    Entry {
        name: "locally_stationary",
        parameters: &["kernel", "envelope"],
        build: locally_stationary,
        facts: KernelFacts {
            origin: Origin::AddedBack,
            variance: Variance::OfItsKernel,
            scaling: Scaling::Rescaled(|call| {
                (!has_numbers(&call.as_typed()))
                    .then_some(Rescaling { zero: Zero::Learned, learns_widths: false })
            }),
        },
        trials: &[
            ("locally_stationary(rbf($P), gaussian(0))", "locally_stationary(rbf, gaussian)"),
            ("locally_stationary(rbf($U), gaussian(-0.5))", "locally_stationary(rbf(1), gaussian(-0.2))"),
        ],
    },
    Entry {
        name: "warped",
        parameters: &["kernel", "warp"],
        build: warped,
        facts: KernelFacts {
            origin: Origin::AsItsWarp,
            variance: Variance::OfItsKernel,
            scaling: Scaling::IntoItsWarp,
        },
        trials: &[("warped($K, sinusoidal($r, $r))", "warped(rbf, [kumaraswamy, log])")],
    },
    Entry {
        name: "on",
        parameters: &["kernel", "inputs"],
        build: on,
        facts: KernelFacts {
            origin: Origin::Followed,
            variance: Variance::OfItsKernel,
            scaling: Scaling::Own,
        },
        trials: &[("on(rbf($P) + fbm($U), [0])", "on(matern32, [x1]) + on(linear, [0])")],
    },
    Entry {
        name: "multi_fidelity",
        parameters: &["low", "gap", "rho", "along"],
        build: multi_fidelity,
        facts: KernelFacts { origin: Origin::AddedBack, variance: Variance::Own, scaling: Scaling::Own },
        trials: &[("multi_fidelity(rbf($P), mlp($Z, $Z), $R, 0)", "multi_fidelity(rbf, matern32, along=1)")],
    },
];

pub const ENVELOPES: &[Entry<AnyEnvelope>] = &[
    Entry {
        name: "exponentials",
        parameters: &["weights", "rates"],
        build: exponentials,
        facts: (),
        trials: &[("exponentials([$Z, $Z], [$r, $R])", "exponentials([1, 1])")],
    },
    Entry {
        name: "gaussian",
        parameters: &["rate"],
        build: |call| {
            let rate = call
                .number("rate", Guess::positive(gaussian_unit(&call.scope), Belief::shape(0.0, 3.0, 9.0)))?;
            Ok((envelope(Gaussian::new(rate)?), call.code("kernel::envelope::Gaussian", &[Code::float()])))
        },
        facts: (),
        trials: &[("gaussian($U)", "gaussian")],
    },
];

pub fn lengthscale_role(scope: &Scope, input: usize) -> String {
    format!("lengthscale of {}", scope.slots[input].name)
}

fn lengthscales(call: &mut Call) -> Result<List> {
    call.per_input("lengthscale", |scope, input| {
        Guess::positive(scope.length(input), Belief::LENGTH).in_role(lengthscale_role(scope, input))
    })
}

fn radial<B: base::Base + 'static>(call: &mut Call, path: &'static str) -> Made {
    let kernel = kernel::Radial::<_, B>::new(lengthscales(call)?)?;
    Ok((AnyKernel::new(kernel), call.code_on_input(path)))
}

fn rational_quadratic(call: &mut Call) -> Made {
    let lengthscale = lengthscales(call)?;
    let alpha = call.number("alpha", Guess::positive(1.0, Belief::size(0.0, -7.0, 9.0)))?;
    let kernel = kernel::RationalQuadratic::new(lengthscale, alpha)?;
    Ok((AnyKernel::new(kernel), call.code_on_input("kernel::RationalQuadratic")))
}

fn periodic(call: &mut Call) -> Made {
    let lengthscale =
        call.per_input("lengthscale", |_, _| Guess::positive(1.0, Belief::size(0.0, -4.0, 7.0)))?;
    let from_spectrum = call.scope.learning && call.typed("period").is_none();
    let typed = call.typed_numbers("period")?.unwrap_or_default();
    let period = call.per_input("period", |scope, input| {
        let axis = scope.axis(input);
        let found = from_spectrum
            .then(|| spectrum::strongest_period(axis, &scope.target))
            .flatten()
            .map(|peak| peak.period);
        let period = typed
            .get(input)
            .or(typed.first())
            .copied()
            .filter(|&period| period > 0.0)
            .or(found)
            .unwrap_or(axis.span());
        // A step of one moves the phase at the far end of the data by about a radian.
        let rate = (period / axis.span() / 6.0).min(1.0);
        Guess::positive(period, Belief::size(0.0, -3.0 / rate, 3.0 / rate)).at_rate(rate)
    })?;
    Ok((AnyKernel::new(kernel::Periodic::new(lengthscale, period)?), call.code_on_input("kernel::Periodic")))
}

fn linear(call: &mut Call) -> Made {
    let bias = call.number("bias", Guess::positive(1.0, Belief::SIZE))?;
    let slope =
        call.per_input("slope", |scope, input| Guess::positive(scope.length(input).powi(-2), Belief::SIZE))?;
    let offset = call.per_input("offset", |scope, input| scope.place(input, Belief::PLACE).or(0.0))?;
    Ok((AnyKernel::new(kernel::Linear::new(bias, slope, offset)?), call.code_on_input("kernel::Linear")))
}

/// A factor of xᵢ yᵢ that makes the sum over the inputs about one.
pub fn product_weight(scope: &Scope, input: usize, belief: Belief) -> Guess {
    Guess::positive(1.0 / (scope.power(input) * scope.inputs() as f64), belief)
}

fn polynomial(call: &mut Call) -> Made {
    let degree = call.whole("degree", call.in_a_fit(2), 1..=100)? as u32;
    call.codes.push(Code::text("u32", degree));
    let bias = call.number("bias", Guess::positive(1.0, Belief::SIZE))?;
    let slope =
        call.per_input("slope", |scope, input| product_weight(scope, input, Belief::size(-1.0, -12.0, 8.0)))?;
    Ok((
        AnyKernel::new(kernel::Polynomial::new(degree, bias, slope)?),
        call.code_on_input("kernel::Polynomial"),
    ))
}

fn fbm(call: &mut Call) -> Made {
    let hurst = call.number("hurst", Guess::positive(1.0, Belief::size(-0.5, -4.0, 0.0)))?;
    Ok((AnyKernel::new(kernel::Fbm::<List>::new(hurst)?), call.code_on_input("kernel::Fbm")))
}

fn gibbs(call: &mut Call) -> Made {
    match call.choice("base", &["rbf", "matern12", "matern32", "matern52"], Some("rbf"))? {
        "rbf" => gibbs_on(call, base::Rbf, "Rbf"),
        "matern12" => gibbs_on(call, base::Matern12, "Matern12"),
        "matern32" => gibbs_on(call, base::Matern32, "Matern32"),
        _ => gibbs_on(call, base::Matern52, "Matern52"),
    }
}

/// One field serves all the inputs, so they need a common unit, unless the field was typed in the data's own.
fn gibbs_rescaling(call: &Call) -> Option<Rescaling> {
    let has_units = call.typed("lengthscale").is_some_and(|field| fields::has_units(field, &call.scope));
    (call.scope.inputs() > 1 && !has_units).then_some(Rescaling { zero: Zero::Mean, learns_widths: true })
}

fn gibbs_on<B: base::Base + Copy + 'static>(call: &mut Call, base: B, name: &str) -> Made {
    let (typed, scope) = (call.typed_or("lengthscale", "log_linear")?, call.scope.clone());
    let field = |input: usize, expr: &Expr<Trace>| {
        fields::field(
            expr,
            &scope.sized(lengthscale_role(&scope, input), scope.length(input), Belief::LENGTH),
        )
    };
    let (kernel, path, method) = if Call::items(&typed).is_some() {
        let each = call.for_each_input("lengthscale", &typed)?;
        let fields =
            each.iter().enumerate().map(|(input, expr)| field(input, expr)).collect::<Result<_>>()?;
        let fields = call.part("lengthscale", Built::per_input(fields));
        (
            AnyKernel::new(kernel::GibbsPerInput::<List, _, _>::new(fields, base)?),
            "kernel::GibbsPerInput",
            "new",
        )
    } else {
        let field = call.part("lengthscale", field(0, &typed)?);
        (AnyKernel::new(kernel::Gibbs::<List, _, _>::with_base(field, base)?), "kernel::Gibbs", "with_base")
    };
    call.codes.push(Code::unit(&format!("kernel::base::{name}")));
    Ok((
        kernel,
        call.code(path, &[&scope.input_type(), call.codes[0].ty(), call.codes[1].ty()]).through(method, true),
    ))
}

/// The kernel that a wrapper is about. A fit takes a Matérn if it is left out.
fn inner(call: &mut Call, scope: &Scope) -> Result<AnyKernel> {
    let kernel = compose::part(&call.typed_or("kernel", "matern52")?, scope)?;
    Ok(call.part("kernel", kernel))
}

/// The code of a type that is generic over its two arguments, and over its input first if that is given.
fn over_parts(call: &Call, path: &'static str, input: Option<&str>) -> Code {
    call.code(path, &input.into_iter().chain(call.codes[..2].iter().map(Code::ty)).collect::<Vec<_>>())
}

fn scaled(call: &mut Call) -> Made {
    let scope = call.scope.clone();
    let kernel = inner(call, &scope)?;
    let amplitude = fields::field(
        &call.typed_or("amplitude", "log_linear")?,
        &scope.sized("amplitude", 1.0, Belief::shape(0.0, 2.0, 12.0)),
    )?;
    let amplitude = call.part("amplitude", amplitude);
    Ok((AnyKernel::new(kernel::Scaled::new(kernel, amplitude)?), over_parts(call, "kernel::Scaled", None)))
}

fn warped(call: &mut Call) -> Made {
    let (warp, scope) = warps::warp(call)?;
    let (kernel, warp) = (inner(call, &scope)?, call.part("warp", warp));
    let code = over_parts(call, "kernel::Warped", Some(&call.scope.input_type()));
    Ok((AnyKernel::new(kernel::Warped::<List, _, _>::new(kernel, warp)?), code))
}

fn on(call: &mut Call) -> Made {
    call.required("inputs")?;
    let typed = call.typed_list("inputs").unwrap_or_default();
    let inputs: Vec<usize> =
        typed.iter().filter_map(|expr| call.input("inputs", expr).transpose()).collect::<Result<_>>()?;
    if inputs.is_empty() {
        return Err(call.error("inputs", "`inputs` must name at least one column that varies"));
    }
    let kernel = inner(call, &call.scope.on(&inputs))?;
    let code = Code::array(inputs.iter().map(|input| Code::text("usize", input)).collect());
    let expr = Expr::list(inputs.iter().map(|&input| call.input_number(input)));
    let inputs = call.part("inputs", Built { value: List(inputs), code, expr });
    let code = over_parts(call, "kernel::On", Some(&call.scope.input_type()));
    Ok((AnyKernel::new(kernel::On::<List, _, _>::new(kernel, inputs)?), code))
}

fn multi_fidelity(call: &mut Call) -> Made {
    let along = call.along(call.in_a_fit(call.scope.inputs() - 1))?;
    let others: Vec<usize> = (0..call.scope.inputs()).filter(|&input| input != along).collect();
    if others.is_empty() {
        return Err(call.error("along", "there must be an input besides the level"));
    }
    let scope = call.scope.on(&others);
    let mut part = |name| {
        Ok::<_, crate::Error>(call.part(name, compose::kernel(&call.typed_or(name, "matern52")?, &scope)?))
    };
    let (low, gap) = (part("low")?, part("gap")?);
    let rho = call.number("rho", Guess::real(Trace::of(1.0), 1.0, Belief::size(0.0, -1e3, 1e3)))?;
    call.codes.push(Code::text("usize", along));
    let code = over_parts(call, "kernel::MultiFidelity", Some(&call.scope.input_type()));
    Ok((AnyKernel::new(kernel::MultiFidelity::<List, _, _>::new(low, gap, rho, along)?), code))
}

fn locally_stationary(call: &mut Call) -> Made {
    const PATH: &str = "kernel::LocallyStationary";
    let (scope, envelope) = (call.scope.clone(), call.typed_or("envelope", "exponentials")?);
    let typed_kernel = call.typed_or("kernel", "matern52")?;
    let name = |expr: &Expr<Trace>| expr.unpinned().0.as_call().map(|(name, _)| name.to_owned());
    if name(&typed_kernel).as_deref() == Some("rbf") && name(&envelope).as_deref() == Some("gaussian") {
        let (mut rbf, mut gaussian) = (
            bind(KERNELS, "kernel", &typed_kernel, &scope)?.1,
            bind(ENVELOPES, "envelope", &envelope, &scope)?.1,
        );
        let lengthscale = lengthscales(&mut rbf)?;
        let mut rate = gaussian.number(
            "rate",
            Guess::real(Trace::of(0.0), gaussian_unit(&scope), Belief::shape(0.0, 5.0, 30.0)),
        )?;
        let rbf_kernel = kernel::Rbf::new(lengthscale.clone()).map_err(|cause| rbf.refused(cause))?;
        kernel::LocallyStationary::rbf_gaussian(rbf_kernel.clone(), rate)
            .map_err(|cause| gaussian.refused(cause))?;
        if scope.learning {
            // The least valid rate moves with the length-scales as they are learned.
            rate = lengthscale
                .0
                .iter()
                .fold(rate, |rate, length| rate.clip(Trace::of(-0.5) / length.square(), Trace::of(f64::MAX)));
            gaussian.note("rate", Expr::number(rate));
        }
        call.part(
            "kernel",
            Built { value: (), code: rbf.code_on_input("kernel::Rbf"), expr: rbf.resolved() },
        );
        let code = gaussian.code("kernel::envelope::Gaussian", &[Code::float()]);
        call.part("envelope", Built { value: (), code, expr: gaussian.resolved() });
        let checked = Code::new(PATH, &["_"], vec![call.codes[0].clone(), Code::number(rate)])
            .through("rbf_gaussian", true);
        let kernel = kernel::LocallyStationary::rbf_gaussian(rbf_kernel, rate)?;
        return Ok((AnyKernel::new(kernel), over_parts(call, PATH, None).checked_as(checked)));
    }
    let kernel = inner(call, &scope)?;
    if !(0..scope.inputs()).all(|input| kernel.is_stationary_along(input)) {
        return Err(call.error("kernel", "`kernel` must be stationary: made of rbf, the Matérns, rational_quadratic, periodic and constants"));
    }
    let envelope = call.part("envelope", build(ENVELOPES, "envelope", &envelope, &scope)?);
    Ok((envelope(kernel), over_parts(call, PATH, None).through("new", false)))
}

fn gaussian_unit(scope: &Scope) -> f64 {
    0.02 / (0..scope.inputs()).map(|input| scope.power(input)).sum::<f64>()
}

fn exponentials(call: &mut Call) -> Result<(AnyEnvelope, Code)> {
    let typed = call.typed_list("rates");
    let weights =
        call.numbers("weights", typed.as_ref().map_or(1, Vec::len), |_| Guess::positive(1.0, Belief::SIZE))?;
    let terms = typed.as_ref().map_or(weights.0.len(), Vec::len);
    if terms == 0 {
        return Err(call.error("weights", "there must be at least one term"));
    }
    let rate = |term: usize| {
        // Terms that started alike would stay alike.
        let usual = term as f64 - (terms - 1) as f64 / 2.0;
        let guess = |scope: &Scope, input| {
            Guess::real(Trace::of(0.0), 0.5 / scope.power(input).sqrt(), Belief::shape(usual, 2.0, 10.0))
        };
        call.vector("rates", typed.as_ref().map(|typed| &typed[term]), guess)
    };
    let rates = Built::per_input((0..terms).map(rate).collect::<Result<_>>()?);
    let rates = call.part("rates", rates);
    Ok((
        envelope(Exponentials::new(weights, rates)?),
        Code::new(
            "kernel::envelope::Exponentials",
            &[call.codes[0].ty(), call.codes[1].ty()],
            call.codes.clone(),
        ),
    ))
}

impl<T> Built<T> {
    /// A list of parts.
    pub(super) fn per_input(parts: Vec<Self>) -> Built<List<T>> {
        let code = Code::per_input(&parts.iter().map(|part| part.code.clone()).collect::<Vec<_>>());
        let (exprs, values): (Vec<_>, Vec<_>) = parts.into_iter().map(|part| (part.expr, part.value)).unzip();
        Built { value: List(values), code, expr: Expr::list(exprs) }
    }
}
