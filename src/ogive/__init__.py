"""Item response theory: calibrate tests, compare models, score people and link scales."""

from typing import TYPE_CHECKING

from ogive.common.version import __version__  # noqa: F401

# The public names. Editors and type checkers follow these imports. When the program runs, each is
# done on first use, so that `ogive --help` imports neither NumPy nor pandas.
if TYPE_CHECKING:
    from ogive import plot as plot
    from ogive.bank.calibrate import calibrate_bank as calibrate_bank
    from ogive.calibration.fit import fit as fit
    from ogive.calibration.result import Fit as Fit
    from ogive.data.read import read as read
    from ogive.data.responses import Responses as Responses
    from ogive.diagnostics.dif.dif import dif as dif
    from ogive.diagnostics.item_analysis import item_analysis as item_analysis
    from ogive.diagnostics.item_findings import item_findings as item_findings
    from ogive.diagnostics.item_fit import item_fit as item_fit
    from ogive.diagnostics.item_fit import observed_curves as observed_curves
    from ogive.diagnostics.item_statistics import item_statistics as item_statistics
    from ogive.diagnostics.local_dependence import local_dependence as local_dependence
    from ogive.diagnostics.overall.dimensions import dimensions as dimensions
    from ogive.diagnostics.overall.model_fit import model_fit as model_fit
    from ogive.diagnostics.person_fit import person_fit as person_fit
    from ogive.diagnostics.sum_score_fit import sum_score_fit as sum_score_fit
    from ogive.errors import OgiveError as OgiveError
    from ogive.exams.equating import equate as equate
    from ogive.exams.grading import grade as grade
    from ogive.exams.regrading import regrade as regrade
    from ogive.exams.updating import update as update
    from ogive.forms.adaptive import adapt as adapt
    from ogive.forms.assembly import assemble as assemble
    from ogive.forms.live import AdaptiveTest as AdaptiveTest
    from ogive.forms.prediction import predict_form as predict_form
    from ogive.forms.shares import mislabelled as mislabelled
    from ogive.forms.shares import predict_share as predict_share
    from ogive.generate import simulate as simulate
    from ogive.inference.comparison import compare as compare
    from ogive.inference.standard_errors import standard_errors as standard_errors
    from ogive.linking.link import link as link
    from ogive.models.custom import Curve as Curve
    from ogive.output.candidates import candidate_pages as candidate_pages
    from ogive.output.report import report as report
    from ogive.populations.estimate import estimate as estimate
    from ogive.populations.plausible import plausible_values as plausible_values
    from ogive.populations.reporting import item_map as item_map
    from ogive.populations.rubin import rubin as rubin
    from ogive.scale import Scale as Scale
    from ogive.scale import load as load
    from ogive.scoring.information import information as information
    from ogive.scoring.information import item_information as item_information
    from ogive.scoring.ranking import ranking as ranking
    from ogive.scoring.reliability import reliability as reliability
    from ogive.scoring.score import score as score
    from ogive.scoring.sum_scores import sum_score_table as sum_score_table
    from ogive.simulation.study import study as study
else:
    from ogive.common.lazy import on_first_use

    __getattr__, __dir__, __all__ = on_first_use(__spec__)
