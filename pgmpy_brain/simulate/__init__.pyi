from .networks import Study as Study
from .networks import dice as dice
from .networks import network as network
from .networks import study as study
