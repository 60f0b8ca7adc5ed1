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
from .risk_text import conclude as conclude
from .risk_text import endings_table as endings_table
from .risk_text import metrics_table as metrics_table
from .risk_text import percent as percent
from .risk_text import risk_digits as risk_digits
from .settings import start as start
from .treatment_tables import paper_table as paper_table
from .treatment_tables import results_table as results_table
from .treatment_text import effect_text as effect_text
from .treatment_text import heterogeneity_text as heterogeneity_text
from .treatment_text import patients_text as patients_text
from .treatment_text import shares_text as shares_text
from .treatment_text import verdict_text as verdict_text
