"""The jobs that give the published figures. Never tune a prompt on these: write new ones first."""

from benchmarks.small_models.job import CallForBids, Job, Subagent, look_up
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


def teacher_of(course: str) -> str:
    """Who teaches a course."""
    return look_up({"Statistics": "Okafor", "Botany": "Lindqvist"}, course)


def office_of(teacher: str) -> str:
    """The office number of a teacher."""
    return look_up({"Okafor": "B214", "Lindqvist": "C508"}, teacher)


def height_of(tower: str) -> int:
    """The height of a tower in metres."""
    return look_up({"Arvo": 187, "Belmont": 243, "Arvo tower": 187, "Belmont tower": 243}, tower)


def find_film(title: str) -> dict:
    """Look up a film in the festival's programme."""
    films = {
        "Paper Moons": {"director": "Ines Carvalho", "screen": "S7"},
        "The Long Thaw": {"director": "Emeka Brandt", "screen": "S2"},
    }
    return look_up(films, title)


def seats_at(screen: str) -> int:
    """How many seats a screen has."""
    return look_up({"S7": 164, "S2": 238}, screen)


def prize_of(director: str) -> str:
    """The prize that a director has won."""
    return look_up({"Ines Carvalho": "the Amber Heron", "Emeka Brandt": "the Copper Lantern"}, director)


def keeper_of(animal: str) -> str:
    """The name of an animal's keeper, given the animal's name."""
    return look_up({"Momo": "Tariq", "Pippin": "Signe"}, animal)


def radio_channel(keeper: str) -> int:
    """The radio channel on which a keeper listens."""
    return look_up({"Tariq": 47, "Signe": 82}, keeper)


def team_of(player: str) -> str:
    """The team for which a player plays."""
    return look_up({"Noor": "Redwings", "Matteo": "Harriers"}, player)


def ground_of(team: str) -> str:
    """The ground at which a team trains."""
    return look_up({"Redwings": "Millbrook Park", "Harriers": "Foxglove Field"}, team.removeprefix("the "))


def people_in(village: str) -> int:
    """How many people live in a village."""
    return look_up({"Eskdal": 914, "Torvik": 657}, village)


def founding_year(village: str) -> int:
    """The year in which a village was founded."""
    return look_up({"Eskdal": 1742, "Torvik": 1816}, village)


def train_fare(city: str) -> int:
    """The train fare to a city, in euros."""
    return look_up({"Ghent": 68, "Turin": 139}, city)


def room_price(city: str) -> int:
    """The price of one night in a hotel in a city, in euros."""
    return look_up({"Ghent": 115, "Turin": 94}, city)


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

_FESTIVAL = [
    Subagent("cinema", "Says how many seats a screen has, given its code.", [seats_at]),
    Subagent("programme", "Finds the director and the screen of a film.", [find_film]),
    Subagent("awards", "Knows which prize each director has won.", [prize_of]),
]
_ZOO = [
    Subagent("animals", "Knows the keeper of each animal.", [keeper_of]),
    Subagent("radio", "Knows the radio channel of each keeper.", [radio_channel]),
]
_LEAGUE = [
    Subagent("grounds", "Knows where each team trains.", [ground_of]),
    Subagent("players", "Knows the team of each player.", [team_of]),
]
_VILLAGES = [
    Subagent("census", "Knows how many people live in each village.", [people_in]),
    Subagent("archive", "Knows when each village was founded.", [founding_year]),
]
_TRAVEL = [
    Subagent("railway", "Knows the train fare to each city.", [train_fare]),
    Subagent("hotels", "Knows the price of a night in each city.", [room_price]),
]

LEAD = [
    Job("How many people can sit and watch Paper Moons?", ["164"], subagents=_FESTIVAL),
    Job("Which prize has the director of The Long Thaw won?", ["Copper Lantern"], subagents=_FESTIVAL),
    Job("What is the radio channel of Momo's keeper?", ["47"], subagents=_ZOO),
    Job("Pippin looks ill. Find the keeper and tell me which radio channel to call.", ["82"], subagents=_ZOO),
    Job("Where does Noor train?", ["Millbrook"], subagents=_LEAGUE),
    Job(
        "For which team does Matteo play, and where does that team train?",
        ["Harriers", "Foxglove"],
        subagents=_LEAGUE,
    ),
    Job(
        "Tell me when Eskdal was founded, and how many people live there.",
        ["1742", "914"],
        subagents=_VILLAGES,
    ),
    Job("How many people live in Torvik, and when was Eskdal founded?", ["657", "1742"], subagents=_VILLAGES),
    Job(
        "What do the train to Ghent and one night there cost together?",
        ["183"],
        [calculator],
        subagents=_TRAVEL,
    ),
    Job(
        "How much more does the train to Turin cost than a night there?",
        ["45"],
        [calculator],
        subagents=_TRAVEL,
    ),
]

BIDS = [
    CallForBids("Books meeting rooms.", "Reserve a room for six people on Tuesday at ten.", True),
    CallForBids("Books meeting rooms.", "Translate this letter into Turkish.", False),
    CallForBids("Gives weather forecasts.", "Will it rain in Porto tomorrow?", True),
    CallForBids("Gives weather forecasts.", "Refund order 5521.", False),
    CallForBids("Reviews Python code.", "Check my function parse_dates for mistakes.", True),
    CallForBids("Reviews Python code.", "Which train leaves for Brno after five?", False),
    CallForBids("Tracks parcels.", "Where is parcel ZX-204 now?", True),
    CallForBids("Tracks parcels.", "Write a short poem about autumn.", False),
    CallForBids("Converts between currencies at today's rates.", "What is 250 euros in yen?", True),
    CallForBids("Converts between currencies at today's rates.", "What is 250 miles in kilometres?", False),
]
