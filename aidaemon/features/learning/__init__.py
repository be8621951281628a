"""Finds procedures in past turns, makes skills of them, and has changes reviewed."""

from aidaemon.engine.app import App
from aidaemon.features.learning import pages
from aidaemon.features.learning.candidates import Candidates
from aidaemon.features.learning.checks import Checks
from aidaemon.features.learning.commands import LearningCommands
from aidaemon.features.learning.drafting import Drafter
from aidaemon.features.learning.gains import Gains
from aidaemon.features.learning.mining import Miner
from aidaemon.features.learning.news import News
from aidaemon.features.learning.operations import Learning, Timetable
from aidaemon.features.learning.probation import Probation
from aidaemon.features.learning.promotion import Promotion
from aidaemon.features.learning.publisher import Publisher
from aidaemon.features.learning.rechecking import Rechecker
from aidaemon.features.learning.replay import Replayer
from aidaemon.features.learning.tools import ProposeImprovement
from aidaemon.features.library import Skills
from aidaemon.features.memory import Memory
from aidaemon.features.scripts import Trials
from aidaemon.store.erasing import Holder

__all__ = ["Learning", "setup"]


def setup(app: App) -> None:
    db, clock, library, examples = app.db, app.clock, app.library, app.examples
    settings, redactor = app.config.settings.skills.promotion, app.redactor
    checks = Checks(db, app.router, redactor, app.operations.offered(Memory))
    replayer = Replayer(app.config.state_dir, library, app.operations.offered(Trials))
    rechecker = Rechecker(db, library, checks, replayer, miner := Miner(db, clock))
    candidates = Candidates(db, library, app.operations.offered(Skills), examples, rechecker, clock)
    gains = Gains(db, library, examples)
    news = News(db, library, candidates, gains, app.access, app.delivery, clock)
    candidates.after_accept.append(news.accepted)
    publisher = Publisher(db, library, checks, replayer, examples, candidates, settings, news)
    drafter = Drafter(db.path, app.models, redactor, app.router, replayer)
    promotion = Promotion(db, library, drafter, publisher, settings)
    probation = Probation(db, library, examples, settings, gains, news, clock)
    timetable = Timetable(db, clock, settings.interval_hours * 3600)
    learning = Learning(db, library, promotion, probation, timetable, miner, settings, clock)
    app.operations.offer(candidates)
    app.operations.offer(learning)
    app.hooks.skill_sections.append(gains.section)
    app.hooks.after_erase.append(miner.forget)
    app.hooks.holders += [
        Holder("lessons", "procedures", records=("details",)),
        Holder("candidates", "candidates", records=("proposal",), at="created_at"),
    ]

    app.commands.add(LearningCommands(learning, probation, candidates))
    console = pages.LearningPages(learning, probation, candidates, library)
    app.pages.add(console, pages.MENU)
    app.pages.waiting.append(console.to_review)
    if library.enabled:
        app.tools.add(ProposeImprovement(app.skills, candidates))
    if learning.is_on:
        app.jobs.every(1, "promotion", learning.promote_if_due)
