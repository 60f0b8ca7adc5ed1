"""What chapters and reports are written with: parameters, prose, tables and the page."""

from ..errors import Problems as Problems
from ..plots.style import number as number
from ..read import columns as columns
from ..read.patients import refuse_repeated_patients as refuse_repeated_patients
from .page import say as say
from .page import show as show
from .page import show_agreement as show_agreement
from .page import show_table as show_table
from .report import Report as Report
from .risk import conclude as conclude
from .risk import endings_table as endings_table
from .risk import metrics_table as metrics_table
from .risk import percent as percent
from .risk import risk_digits as risk_digits
from .settings import start as start
from .treatment import effect_text as effect_text
from .treatment import heterogeneity_text as heterogeneity_text
from .treatment import paper_table as paper_table
from .treatment import patients_text as patients_text
from .treatment import results_table as results_table
from .treatment import shares_text as shares_text
from .treatment import verdict_text as verdict_text
