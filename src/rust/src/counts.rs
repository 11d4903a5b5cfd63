use cellverdict_core::counts::comparisons::{LinearJob, MomentsJob, WaldJob};
use cellverdict_core::counts::units::{Units, map_units, total_genes};
use cellverdict_core::math::max;
use extendr_api::prelude::*;
use ndarray::Axis;
use rayon::prelude::*;

use crate::bridge::{respond, run};
use crate::convert::{matrix, options, to_r};

#[extendr]
fn rs_wald_tests(profiles: Robj, jobs: Robj, control: List) -> Robj {
    respond(|| {
        let (profiles, jobs): (_, Vec<(Units, WaldJob)>) = (matrix(&profiles)?, options(&jobs)?);
        Ok(to_r(&run(&control, |task| {
            task.plan(2 * total_genes(&jobs));
            map_units(profiles, &jobs, |counts, job| job.run(counts, task))
        })?))
    })
}

#[extendr]
fn rs_linear_tests(profiles: Robj, jobs: Robj, control: List) -> Robj {
    respond(|| {
        let (profiles, jobs): (_, Vec<(Units, LinearJob)>) = (matrix(&profiles)?, options(&jobs)?);
        Ok(to_r(&run(&control, |task| {
            task.plan(jobs.len());
            map_units(profiles, &jobs, |values, job| job.run(values, task))
        })?))
    })
}

#[extendr]
fn rs_class_moments(profiles: Robj, jobs: Robj, control: List) -> Robj {
    respond(|| {
        let (profiles, jobs): (_, Vec<(Units, MomentsJob)>) = (matrix(&profiles)?, options(&jobs)?);
        Ok(to_r(&run(&control, |task| {
            map_units(profiles, &jobs, |values, job| job.run(values, task))
        })?))
    })
}

// Infinite for a column with NA.
#[extendr]
fn rs_column_maxima(values: Robj, control: List) -> Robj {
    respond(|| {
        let values = matrix(&values)?;
        let maxima = values.axis_iter(Axis(1)).into_par_iter().map(|column| {
            let column = column.to_slice().expect("column-major values");
            max([column], |[x]| if x.is_nan() { f64::INFINITY } else { x })
        });
        run(&control, |_| Ok(maxima.collect::<Vec<_>>()))
    })
}

extendr_module! {
    mod counts;
    fn rs_wald_tests;
    fn rs_linear_tests;
    fn rs_class_moments;
    fn rs_column_maxima;
}
