"""Prints as JSON the SQL of the forum's pages, whose tables are in the database at argv[1]."""

import datetime
import json
import sys

import psycopg
import sqlalchemy as sql
from sqlalchemy import func, orm, select
from sqlalchemy.dialects.postgresql import aggregate_order_by

engine = sql.create_engine(sys.argv[1].replace("postgresql:", "postgresql+psycopg:"))
tables = sql.MetaData()
tables.reflect(engine)
statements = []


@sql.event.listens_for(engine, "before_cursor_execute")
def record(connection, cursor, statement, parameters, *_):
    statements.append(psycopg.ClientCursor(cursor.connection).mogrify(statement, parameters))


class Base(orm.DeclarativeBase):
    metadata = tables


class Author(Base):
    __table__ = tables.tables["forum_author"]
    posts = orm.relationship("Post", foreign_keys="Post.author_id", back_populates="author")


class Tag(Base):
    __table__ = tables.tables["forum_tag"]


class Comment(Base):
    __table__ = tables.tables["forum_comment"]


class Post(Base):
    __table__ = tables.tables["forum_post"]
    author = orm.relationship(Author, foreign_keys="Post.author_id", back_populates="posts")
    comments = orm.relationship(Comment)
    tags = orm.relationship(Tag, secondary="forum_post_tags")


newest = select(Post).order_by(Post.created.desc(), Post.id)
replies = select(func.count()).where(Comment.post_id == Post.id).scalar_subquery()
best = newest.where(Post.author_id == Author.id).limit(2).lateral()
totals = select(Post.author_id, func.sum(Post.score).label("score")).group_by(Post.author_id).cte()
place = func.row_number().over(partition_by=Post.author_id, order_by=(Post.score, Post.id))
ranked = select(Post, place.label("place")).subquery()
month = func.date_trunc("month", Post.created).label("month")
other = orm.aliased(Post)
summary = func.json_build_object("id", Post.id, "title", Post.title)

PAGES = [
    newest.options(orm.joinedload(Post.author), orm.joinedload(Post.tags)).limit(10).offset(5),
    newest.options(orm.selectinload(Post.comments), orm.subqueryload(Post.tags)).limit(10),
    newest.where(Post.tags.any(Tag.name.in_(["tag1", "tag2"])), ~Post.comments.any()),
    newest.where(Post.author.has(Author.active) | Post.title.icontains("T 1")),
    newest.where(Post.created > func.now() - datetime.timedelta(days=30)),
    newest.where(sql.tuple_(Post.score, Post.id) < (20, 7)).limit(5),
    newest.where(Post.score > select(func.avg(other.score)).scalar_subquery()),
    newest.where(Post.id.not_in(select(Comment.post_id)), Post.id.not_in([])),
    newest.add_columns(replies, func.count().over()).limit(10),
    select(func.count()).select_from(newest.join(Post.tags).distinct().subquery()),
    select(Author.name, best.c.title).outerjoin(best, sql.true()),
    select(Author, totals.c.score)
    .join(totals, totals.c.author_id == Author.id)
    .where(totals.c.score >= select(func.avg(totals.c.score)).correlate(None).scalar_subquery()),
    select(orm.aliased(Post, ranked)).where(ranked.c.place <= 2),
    select(month, func.count().filter(Post.score > 9), func.sum(Post.tip)).group_by(month),
    select(Post.author_id, Post.editor_id, func.max(Post.score)).group_by(
        func.rollup(Post.author_id, Post.editor_id)
    ),
    select(func.percentile_cont(0.5).within_group(Post.score), func.bool_and(Post.score > 0)),
    select(Author.id, func.json_agg(aggregate_order_by(summary, Post.id)))
    .join(Author.posts)
    .group_by(Author.id),
    select(Author.name, Author.settings["theme"].astext).where(
        Author.settings["size"].as_integer() > 1
    ),
    sql.union_all(
        select(sql.literal("post"), Post.id, Post.title),
        select(sql.literal("comment"), Comment.id, Comment.body),
    ),
    select(Post.id, other.id).join(other, Post.editor_id == other.author_id, full=True),
    select(Post.id, sql.case((Post.tip.is_(None), 0), else_=Post.tip / Post.id)),
]

with orm.Session(engine) as session:
    for page in PAGES:
        session.expunge_all()
        list(session.execute(page).unique(id))
print(json.dumps(statements))
