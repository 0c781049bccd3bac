//! The model that every reading gives, and the smaller ones that are made from it.

use std::cell::RefCell;

use crate::export::{self, Estimate, Export, Form, Precision};
use crate::fit::{self, Attempt, Care, Design, HeldOut, Lesson, Study};
use crate::table::Dataset;
use crate::{Error, Model, Result};

/// A fit that can still be learned from.
pub struct Taught<'a> {
    pub model: Model,
    options: &'a fit::Options,
    /// The readings that it was fitted to, which may be fewer than it was given.
    lesson: Option<(Dataset, Lesson<'a>)>,
}

impl<'a> Taught<'a> {
    pub fn new(data: &Dataset, options: &'a fit::Options) -> Result<Self> {
        let last = RefCell::new(None);
        let model = Model::fit_and(data, options, |data, lesson| {
            last.replace(lesson.map(|lesson| (data.clone(), lesson)));
        })?;
        Ok(Self { model, options, lesson: last.into_inner() })
    }

    /// There is none if the targets never change, as that model is one point already.
    pub fn teacher(self) -> Result<Option<Teacher<'a>>> {
        let Some((data, lesson)) = self.lesson else { return Ok(None) };
        let model = self.model.with_one_kernel();
        let study = Study::new(lesson, &data, model.summary())?;
        Ok(Some(Teacher { model, study, data, options: self.options, failures: RefCell::default() }))
    }
}

pub struct Teacher<'a> {
    /// The best single kernel, with all its points.
    pub model: Model,
    pub study: Study<'a>,
    data: Dataset,
    options: &'a fit::Options,
    failures: RefCell<Vec<String>>,
}

/// A kernel sum that might be kept.
#[derive(Clone)]
pub struct Entrant {
    pub model: Model,
    pub design: Design,
    /// Its points, or a network's hidden units.
    pub size: usize,
    pub description: String,
    pub parameters: usize,
    pub held_out: Option<HeldOut>,
}

/// What a kernel sum is expected to take of the chip.
#[derive(Clone, Copy)]
pub struct Expected {
    pub estimate: Estimate,
    /// Whether it takes more than the chip's usual arithmetic.
    pub is_wide: bool,
}

impl Entrant {
    pub fn nlpd(&self) -> f64 {
        self.held_out.as_ref().map_or(f64::INFINITY, |held_out| held_out.score().nlpd)
    }

    pub fn export(&self, target: &export::Options) -> Result<Export<'_>> {
        Export::new(&self.model, export::Options { form: Form::Sum, ..target.clone() })
    }

    pub fn expected(&self, target: &export::Options) -> Result<Expected> {
        let export = self.export(target)?;
        Ok(Expected { estimate: export.estimate(), is_wide: export.precision() != Precision::Single })
    }
}

/// The same design with less variance, until narrow arithmetic is all but sure to hold it. A mean can bear more.
pub fn calmer(design: Design, mean_only: bool) -> Option<Design> {
    let limits = if mean_only { [1e8, 1e6, 1e5, 1e4] } else { [1e5, 1e4, 3e3, 1e3] };
    let most_variance = limits.into_iter().find(|&limit| limit < design.most_variance)?;
    Some(Design { most_variance, ..design })
}

impl Teacher<'_> {
    /// The teacher's own model.
    pub fn whole(&self) -> Result<Entrant> {
        let ((kernel, parameters), size) = (self.study.describe(), self.model.points());
        Ok(Entrant {
            model: self.model.clone(),
            design: fit::Shape::Same.into(),
            size,
            description: format!("{kernel}, at all {size} points"),
            parameters,
            held_out: self.study.whole()?,
        })
    }

    pub fn attempt(&self, design: Design, size: usize, care: Care) -> Result<Entrant> {
        let Attempt { fitted, description, parameters, held_out } = self.study.attempt(design, size, care)?;
        let model = Model::of(fitted, &self.data, self.options)?;
        Ok(Entrant { model, design, size, description, parameters, held_out })
    }

    /// A model that cannot be fitted or exported is out of the running, and is noted. A tool that fails is an error.
    pub fn unless_failed<T>(&self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(
                reason @ (Error::Export(_)
                | Error::Refused(_)
                | Error::Fit(_)
                | Error::Row { .. }
                | Error::Core(_)),
            ) => {
                self.failures.borrow_mut().push(reason.to_string());
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }

    /// What to say of the models that were out of the running.
    pub fn failure_note(&self) -> Option<String> {
        let failures = self.failures.borrow();
        failures.first().map(|first| {
            format!("{} of the sizes tried were passed over, the first because {first}", failures.len())
        })
    }
}
