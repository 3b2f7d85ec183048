"""The jobs that give the published figures. Never tune a prompt on these: write new ones first."""

from benchmarks.small_models.job import Job, Subagent, look_up
from bidhall.agents.tools import calculator


def find_painting(title: str) -> dict:
    """Look up a painting in the museum's records."""
    paintings = {
        "Blue Harvest": {"painter": "Irma Solberg", "crate_number": "K-52"},
        "Winter Ferry": {"painter": "Omar Vidal", "crate_number": "R-18"},
    }
    return look_up(paintings, title)


def crate_location(crate_number: str) -> str:
    """Say in which cellar a crate is kept."""
    return look_up({"K-52": "the Granite cellar", "R-18": "the Willow cellar"}, crate_number)


def home_town(painter: str) -> str:
    """The town that a painter comes from."""
    return look_up({"Irma Solberg": "Narvik", "Omar Vidal": "Cadiz"}, painter)


def hourly_wage(worker: str) -> float:
    """What a worker earns in one hour, in pounds."""
    return look_up({"Petra": 23.4, "Sam": 18.6}, worker)


def owner_of(dog: str) -> str:
    """The name of a dog's owner."""
    return look_up({"Biscuit": "Yusuf", "Rex": "Marta"}, dog)


def street_of(person: str) -> str:
    """The street in which a person lives."""
    return look_up({"Yusuf": "Alder Lane", "Marta": "Quarry Road"}, person)


def flight_of(passenger: str) -> str:
    """The number of a passenger's flight."""
    return look_up({"Kofi": "ZB482", "Anja": "ZB917"}, passenger)


def gate_of(flight: str) -> str:
    """The gate from which a flight leaves."""
    return look_up({"ZB482": "D27", "ZB917": "F63"}, flight)


def teacher_of(course: str) -> str:
    """Who teaches a course."""
    return look_up({"Statistics": "Okafor", "Botany": "Lindqvist"}, course)


def office_of(teacher: str) -> str:
    """The office number of a teacher."""
    return look_up({"Okafor": "B214", "Lindqvist": "C508"}, teacher)


def height_of(tower: str) -> int:
    """The height of a tower in metres."""
    return look_up({"Arvo": 187, "Belmont": 243, "Arvo tower": 187, "Belmont tower": 243}, tower)


def rainfall(town: str) -> int:
    """Yesterday's rain in a town, in millimetres."""
    return look_up({"Tarvik": 34, "Olmen": 12}, town)


def population(town: str) -> int:
    """How many people live in a town."""
    return look_up({"Tarvik": 8420, "Olmen": 15730}, town)


def hotel_price(city: str) -> int:
    """The price of one hotel night in a city, in euros."""
    return look_up({"Porto": 94, "Graz": 118}, city)


def train_fare(city: str) -> int:
    """The train fare to a city, in euros."""
    return look_up({"Porto": 167, "Graz": 53}, city)


FILES = {
    "trip.txt": "The first day we walked 27 km.\nThe second day we walked 38 km.\nThe third day we walked 19 km.\n",
    "recipe.txt": "One cake needs 340 grams of flour and 3 eggs.\n",
    "index.txt": "The wifi password is kept in network.txt.\nThe bin days are kept in bins.txt.\n",
    "network.txt": "Password: maple-7290\n",
    "bins.txt": "Paper is collected on Thursday.\n",
    "budget.txt": "Budget: 2500 dollars.\nSpent so far: 1785 dollars.\n",
}

SINGLE = [
    Job(
        "In which cellar is the painting Blue Harvest?",
        ["Granite"],
        [find_painting, crate_location, home_town],
    ),
    Job(
        "Where does the painter of Winter Ferry come from?",
        ["Cadiz"],
        [find_painting, crate_location, home_town],
    ),
    Job("How much does Petra earn in 65 hours?", ["1521"], [hourly_wage, calculator]),
    Job("The dog Biscuit is lost. To which street should I take him?", ["Alder"], [owner_of, street_of]),
    Job("What is the office number of the person who teaches Botany?", ["C508"], [teacher_of, office_of]),
    Job("How many metres taller is the Belmont tower than the Arvo tower?", ["56"], [height_of, calculator]),
    Job("According to trip.txt, how far did we walk in all?", ["84"], files=FILES),
    Job("Read recipe.txt. How many grams of flour do 7 cakes need?", ["2380"], files=FILES),
    Job(
        "Look in index.txt to learn where the wifi password is, and tell me it.", ["maple-7290"], files=FILES
    ),
    Job("How much of the budget in budget.txt is left?", ["715"], files=FILES),
]

_MUSEUM = [
    Subagent("records", "Finds the painter and the crate number of a painting.", [find_painting]),
    Subagent("storage", "Says in which cellar a crate is kept, given its number.", [crate_location]),
    Subagent("painters", "Knows where painters come from.", [home_town]),
]
_AIRPORT = [
    Subagent("bookings", "Knows the flight number of each passenger.", [flight_of]),
    Subagent("departures", "Knows the gate of each flight.", [gate_of]),
]
_COLLEGE = [
    Subagent("timetable", "Knows who teaches each course.", [teacher_of]),
    Subagent("rooms", "Knows the office number of each teacher.", [office_of]),
]
_TOWNS = [
    Subagent("weather", "Knows yesterday's rainfall in each town.", [rainfall]),
    Subagent("census", "Knows the population of each town.", [population]),
]
_TRAVEL = [
    Subagent("hotels", "Knows the price of a hotel night in each city.", [hotel_price]),
    Subagent("trains", "Knows the train fare to each city.", [train_fare]),
]

LEAD = [
    Job("In which cellar is the painting Winter Ferry?", ["Willow"], subagents=_MUSEUM),
    Job("From which town is the painter of Blue Harvest?", ["Narvik"], subagents=_MUSEUM),
    Job("From which gate does Anja's flight leave?", ["F63"], subagents=_AIRPORT),
    Job("Kofi is lost. Find his flight and tell me its gate.", ["D27"], subagents=_AIRPORT),
    Job("Which office does the Statistics teacher have?", ["B214"], subagents=_COLLEGE),
    Job(
        "Who teaches Botany, and what is that teacher's office number?",
        ["Lindqvist", "C508"],
        subagents=_COLLEGE,
    ),
    Job(
        "Tell me yesterday's rainfall in Tarvik, and how many people live there.",
        ["34", "8420"],
        subagents=_TOWNS,
    ),
    Job(
        "What is the population of Olmen, and how much did it rain in Tarvik?",
        ["15730", "34"],
        subagents=_TOWNS,
    ),
    Job(
        "What do the train to Porto and one hotel night there cost together?",
        ["261"],
        [calculator],
        subagents=_TRAVEL,
    ),
    Job(
        "How much more is a hotel night in Graz than the train to Graz?",
        ["65"],
        [calculator],
        subagents=_TRAVEL,
    ),
]
