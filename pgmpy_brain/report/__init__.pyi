from .page import summary_html as summary_html
from .page import write_page as write_page
from .page import write_report as write_report
from .sections import Section as Section
