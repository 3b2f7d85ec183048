"""The jobs that prompts may be tuned on."""

from benchmarks.small_models.job import CallForBids, Job, Subagent, look_up
from bidhall.agents.tools import calculator


def find_order(customer: str) -> dict:
    """Find the latest order of a customer."""
    return look_up({"Mira": {"order_id": "A-7731"}, "Tom": {"order_id": "A-1208"}}, customer)


def order_status(order_id: str) -> str:
    """Say where an order is now."""
    return look_up({"A-7731": "at the depot in Linz", "A-1208": "on a ship near Malta"}, order_id)


def price_of(item: str) -> float:
    """The price of one item, in euros."""
    return look_up({"lamp": 37.5, "chair": 82, "desk": 214, "lamps": 37.5, "chairs": 82}, item)


def manager_of(person: str) -> str:
    """The name of a person's manager."""
    return look_up({"Ivo": "Greta", "Greta": "Hamid", "Lena": "Ivo"}, person)


def phone_of(person: str) -> str:
    """A person's phone extension."""
    return look_up({"Ivo": "4417", "Greta": "2093", "Hamid": "8851", "Lena": "6120"}, person)


def stock_north(item: str) -> int:
    """How many of an item the north store holds."""
    return look_up({"rope": 143, "tents": 58, "tent": 58}, item)


def stock_south(item: str) -> int:
    """How many of an item the south store holds."""
    return look_up({"rope": 269, "tents": 77, "tent": 77}, item)


def find_book(title: str) -> dict:
    """Look up a book in the catalogue."""
    books = {
        "Salt Roads": {"author": "Nadia Ferro", "shelf_code": "QX-41"},
        "The Glass Orchard": {"author": "Pavel Dunn", "shelf_code": "MB-09"},
    }
    return look_up(books, title)


def shelf_location(shelf_code: str) -> str:
    """Say in which room a shelf stands."""
    return look_up({"QX-41": "the Juniper room", "MB-09": "the Harbour room"}, shelf_code)


def birth_year(author: str) -> int:
    """The year in which an author was born."""
    return look_up({"Nadia Ferro": 1963, "Pavel Dunn": 1948}, author)


def exchange_rate(currency: str) -> float:
    """How many units of a currency one dollar buys. Give its three-letter code."""
    return look_up({"CZK": 23.4, "MXN": 18.6}, currency)


def flight_of(passenger: str) -> str:
    """The number of a passenger's flight."""
    return look_up({"Kofi": "ZB482", "Anja": "ZB917"}, passenger)


def gate_of(flight: str) -> str:
    """The gate from which a flight leaves."""
    return look_up({"ZB482": "D27", "ZB917": "F63"}, flight)


def driver_of(bus: str) -> str:
    """The driver of a bus, given the bus's colour."""
    buses = {"green": "Halima", "yellow": "Bruno", "green bus": "Halima", "yellow bus": "Bruno"}
    return look_up(buses, bus)


def badge_of(driver: str) -> str:
    """The badge number of a driver."""
    return look_up({"Halima": "7305", "Bruno": "1946"}, driver)


def doctor_of(patient: str) -> str:
    """The name of a patient's doctor."""
    return look_up({"Elif": "Novak", "Jorge": "Tanaka"}, patient)


def clinic_day(doctor: str) -> str:
    """The weekday on which a doctor sees patients."""
    return look_up({"Novak": "Tuesday", "Tanaka": "Friday"}, doctor.removeprefix("Dr.").removeprefix("Dr "))


def find_product(product: str) -> dict:
    """Look up a product in the shop's list."""
    products = {
        "kettle": {"supplier": "Brightwell", "aisle": "G4"},
        "toaster": {"supplier": "Kessling", "aisle": "P9"},
    }
    return look_up(products, product)


def country_of(supplier: str) -> str:
    """The country in which a supplier is based."""
    return look_up({"Brightwell": "Estonia", "Kessling": "Uruguay"}, supplier)


def floor_of(aisle: str) -> str:
    """The floor on which an aisle is."""
    return look_up({"G4": "the basement", "P9": "the mezzanine"}, aisle)


def depth_of(lake: str) -> int:
    """The depth of a lake in metres."""
    return look_up({"Orrin": 73, "Sable": 41}, lake.removeprefix("Lake "))


def fish_kinds(lake: str) -> int:
    """How many kinds of fish live in a lake."""
    return look_up({"Orrin": 26, "Sable": 19}, lake.removeprefix("Lake "))


def course_fee(language: str) -> int:
    """The fee for a language course, in euros."""
    return look_up({"Finnish": 385, "Greek": 290}, language)


def book_price(language: str) -> int:
    """The price of the textbook for a language, in euros."""
    return look_up({"Finnish": 47, "Greek": 36}, language)


FILES = {
    "rent.txt": "Rent for March: 640 euros.\nHeating for March: 87 euros.\n",
    "staff.txt": "The night guard is Olga. Her details are in olga.txt.\n",
    "olga.txt": "Olga works from 22:00. Her locker is number 318.\n",
    "hall.txt": "The hall has 23 rows. Each row has 17 seats.\n",
}

SINGLE = [
    Job("Where is Mira's latest order?", ["Linz"], [find_order, order_status]),
    Job("What do 14 lamps cost?", ["525"], [price_of, calculator]),
    Job("What is the phone extension of Ivo's manager?", ["2093"], [manager_of, phone_of]),
    Job("Who is the manager of Ivo's manager?", ["Hamid"], [manager_of, phone_of]),
    Job("Add up the two amounts in rent.txt.", ["727"], files=FILES),
    Job("What is the night guard's locker number? Start with staff.txt.", ["318"], files=FILES),
    Job("How many seats does the hall have in all?", ["391"], files=FILES),
    Job("What do a chair and a desk cost together?", ["296"], [price_of, calculator]),
    Job("In which room is the book Salt Roads?", ["Juniper"], [find_book, shelf_location, birth_year]),
    Job("When was the author of The Glass Orchard born?", ["1948"], [find_book, shelf_location, birth_year]),
    Job("How many CZK do I get for 65 dollars?", ["1521"], [exchange_rate, calculator]),
]

_LIBRARY = [
    Subagent("catalogue", "Finds the author and the shelf code of a book.", [find_book]),
    Subagent("building", "Says in which room a shelf stands, given its code.", [shelf_location]),
    Subagent("biographies", "Knows when authors were born.", [birth_year]),
]
_AIRPORT = [
    Subagent("bookings", "Knows the flight number of each passenger.", [flight_of]),
    Subagent("departures", "Knows the gate of each flight.", [gate_of]),
]
_ORDERS = [
    Subagent("orders", "Finds the id of a customer's latest order.", [find_order]),
    Subagent("tracking", "Says where an order is, given its id.", [order_status]),
]
_PEOPLE = [
    Subagent("staff", "Knows who is whose manager.", [manager_of]),
    Subagent("phones", "Knows each person's phone extension.", [phone_of]),
]
_STORES = [
    Subagent("north-store", "Knows the stock of the north store.", [stock_north]),
    Subagent("south-store", "Knows the stock of the south store.", [stock_south]),
]
_SHOP = [
    Subagent("products", "Finds the supplier and the aisle of a product.", [find_product]),
    Subagent("layout", "Says on which floor an aisle is, given its code.", [floor_of]),
    Subagent("suppliers", "Knows in which country each supplier is based.", [country_of]),
]
_DEPOT = [
    Subagent("rota", "Knows who drives each bus.", [driver_of]),
    Subagent("badges", "Knows the badge number of each driver.", [badge_of]),
]
_CLINIC = [
    Subagent("patients", "Knows the doctor of each patient.", [doctor_of]),
    Subagent("calendar", "Knows on which weekday each doctor sees patients.", [clinic_day]),
]
_LAKES = [
    Subagent("survey", "Knows the depth of each lake.", [depth_of]),
    Subagent("wildlife", "Knows how many kinds of fish live in each lake.", [fish_kinds]),
]
_SCHOOL = [
    Subagent("courses", "Knows the fee for each language course.", [course_fee]),
    Subagent("bookshop", "Knows the price of the textbook for each language.", [book_price]),
]

LEAD = [
    Job("Where is Tom's latest order?", ["Malta"], subagents=_ORDERS),
    Job("What is the phone extension of Greta's manager?", ["8851"], subagents=_PEOPLE),
    Job("How much rope do the two stores hold in total?", ["412"], [calculator], subagents=_STORES),
    Job("How many tents does each store hold?", ["58", "77"], subagents=_STORES),
    Job("Give me Lena's phone extension and the name of her manager.", ["6120", "Ivo"], subagents=_PEOPLE),
    Job("In which room is the book The Glass Orchard?", ["Harbour"], subagents=_LIBRARY),
    Job("In which year was the author of Salt Roads born?", ["1963"], subagents=_LIBRARY),
    Job("From which gate does Anja's flight leave?", ["F63"], subagents=_AIRPORT),
    Job("Kofi is lost. Find his flight and tell me its gate.", ["D27"], subagents=_AIRPORT),
    Job("On which floor can I find a toaster?", ["mezzanine"], subagents=_SHOP),
    Job("In which country is the supplier of the kettle?", ["Estonia"], subagents=_SHOP),
    Job("What is the badge number of the green bus's driver?", ["7305"], subagents=_DEPOT),
    Job(
        "I left a bag on the yellow bus. Find its driver and tell me his badge number.",
        ["1946"],
        subagents=_DEPOT,
    ),
    Job("On which day can Elif see her doctor?", ["Tuesday"], subagents=_CLINIC),
    Job(
        "Who is Jorge's doctor, and on which day does that doctor see patients?",
        ["Tanaka", "Friday"],
        subagents=_CLINIC,
    ),
    Job(
        "Tell me the depth of Lake Orrin, and how many kinds of fish live there.",
        ["73", "26"],
        subagents=_LAKES,
    ),
    Job(
        "How many kinds of fish live in Lake Sable, and how deep is Lake Orrin?",
        ["19", "73"],
        subagents=_LAKES,
    ),
    Job(
        "What do the Finnish course and its textbook cost together?", ["432"], [calculator], subagents=_SCHOOL
    ),
    Job(
        "How much more does the Greek course cost than its textbook?",
        ["254"],
        [calculator],
        subagents=_SCHOOL,
    ),
]

BIDS = [
    CallForBids("Does arithmetic: works out a product or a sum.", "Work out the product 86 * 68.", True),
    CallForBids("Does arithmetic: works out a product or a sum.", "How long is 'harbour'?", False),
    CallForBids("Counts the letters in a word.", "Count the letters of 'harbour'.", True),
    CallForBids("Counts the letters in a word.", "Work out the product 86 * 68.", False),
    CallForBids("Looks up the stock in the warehouse.", "How many pumps do we have?", True),
    CallForBids("Looks up the stock in the warehouse.", "Work out the product 86 * 68.", False),
    CallForBids("Takes any job.", "Work out the product 86 * 68.", True),
    CallForBids("Answers questions from documents.", "How many ladders are in depot-1 and depot-2?", True),
]
