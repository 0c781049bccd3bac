//! A classifier's answers.

use kriglet::classes::{squared_excess, to_probabilities};

use super::{Input, Model, categories};
use crate::fit::{self, Classes, Classifier};
use crate::table::{Dataset, Rows};
use crate::{Error, Result};

/// What a classifier makes of one row of inputs.
#[derive(Clone, Debug, PartialEq)]
pub struct Classified {
    /// One for each of the [labels](Classes::labels). They add up to 1.
    pub probabilities: Vec<f64>,
    /// The place of the greatest.
    pub likeliest: usize,
    /// Whether any input is beyond the range of the readings.
    pub outside: bool,
}

impl Input {
    /// The middle of its readings and 1 over their span, or zeros if it is ignored.
    pub(crate) fn extent(&self) -> [f64; 2] {
        if self.ignored { [0.0; 2] } else { [self.low.midpoint(self.high), self.span().recip()] }
    }
}

impl Model {
    /// The classifiers that a search has tried.
    pub(crate) fn classifiers<'a>(data: &Dataset, options: &'a fit::Options) -> Result<Classifier<'a>> {
        let ordered = categories::ordered(data)?;
        Classifier::search(ordered.as_ref().unwrap_or(data), options)
            .map_err(|error| data.inputs.locate(error))
    }

    /// The one of them at this place.
    pub(crate) fn classifier(tried: &Classifier, place: usize) -> Result<Self> {
        Self::of(tried.fitted(place)?, &tried.data, &fit::Options::default())
    }

    /// Its classes, if it is a classifier. Its outputs are then the log-odds of each class against the first.
    pub fn classes(&self) -> Option<&Classes> {
        self.summary().classes.as_ref()
    }

    /// A classifier's answer at each row. Columns match by name.
    pub fn classify(&self, queries: &Rows) -> Result<Vec<Classified>> {
        self.classes().ok_or_else(|| Error::Input("the model is not a classifier".into()))?;
        let classified = |(answer, row): (super::Answer, Vec<f64>)| {
            let excess = |(x, input): (f64, &Input)| squared_excess(x, input.extent()[0], input.extent()[1]);
            let mut probabilities: Vec<f64> =
                [0.0].into_iter().chain(answer.outputs.iter().map(|own| own.mean)).collect();
            to_probabilities(&mut probabilities, row.into_iter().zip(self.inputs()).map(excess).sum());
            let likeliest = crate::spread::least(probabilities.iter().map(|share| -share));
            Classified { probabilities, likeliest, outside: answer.outside }
        };
        Ok(self.predict(queries)?.into_iter().zip(self.full_rows(queries)?).map(classified).collect())
    }
}
