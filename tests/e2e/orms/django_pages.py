"""Prints as JSON the SQL of a small forum's pages.

It first creates the tables in the database at argv[1], and fills them by running argv[2].
"""

import datetime
import json
import sys
from urllib.parse import urlsplit

import django
from django.apps import AppConfig
from django.conf import settings
from django.contrib.postgres.aggregates import ArrayAgg, StringAgg
from django.db import connection, models
from django.db.models import (
    Avg,
    Case,
    Count,
    Exists,
    F,
    Max,
    OuterRef,
    Prefetch,
    Q,
    StdDev,
    Subquery,
    Sum,
    Value,
    When,
    Window,
)
from django.db.models.functions import (
    Coalesce,
    Concat,
    ExtractYear,
    Lag,
    Length,
    Lower,
    Now,
    Rank,
    TruncDate,
    TruncMonth,
)
from django.test.utils import CaptureQueriesContext

url = urlsplit(sys.argv[1])
login = {"USER": url.username, "PASSWORD": url.password, "HOST": url.hostname, "PORT": url.port}
application = AppConfig(__name__, sys.modules[__name__])
application.label = "forum"
settings.configure(
    INSTALLED_APPS=[application],
    DATABASES={
        "default": {"ENGINE": "django.db.backends.postgresql", "NAME": url.path[1:], **login}
    },
    TIME_ZONE="UTC",
    USE_TZ=True,
)
django.setup()


class Forum(models.Model):
    class Meta:
        abstract = True
        app_label = "forum"


class Author(Forum):
    name = models.CharField(max_length=40)
    active = models.BooleanField()
    settings = models.JSONField(null=True)


class Tag(Forum):
    name = models.SlugField(unique=True)


class Post(Forum):
    author = models.ForeignKey(Author, models.CASCADE, related_name="posts")
    editor = models.ForeignKey(Author, models.SET_NULL, null=True, related_name="edited")
    title = models.TextField()
    score = models.IntegerField()
    tip = models.DecimalField(max_digits=8, decimal_places=2, null=True)
    created = models.DateTimeField()
    tags = models.ManyToManyField(Tag, related_name="posts")


class Comment(Forum):
    post = models.ForeignKey(Post, models.CASCADE, related_name="comments")
    author = models.ForeignKey(Author, models.CASCADE, related_name="comments")
    body = models.TextField()


def show_pages():
    posts, authors = Post.objects.all(), Author.objects.all()
    newest = posts.order_by("-created", "id")
    own = newest.filter(author=OuterRef("pk"))
    replies = Comment.objects.filter(post=OuterRef("pk"))
    reply_count = replies.values("post").annotate(n=Count("*")).values("n")
    by_author = {"partition_by": "author", "order_by": ["-score", "id"]}
    pages = [
        newest.select_related("author", "editor")[5:15],
        newest.annotate(Count("comments", distinct=True), Count("tags", distinct=True))[:10],
        newest.filter(tags__name__in=["tag1", "tag2"]).distinct(),
        newest.filter(Q(title__icontains="T 1") | Q(author__name__istartswith="b")),
        newest.filter(title__regex=r"\d{2}$").exclude(tags__name="tag0"),
        newest.filter(created__gte=Now() - datetime.timedelta(days=30)),
        newest.filter(created__year__gte=2020, created__month__in=range(1, 13), score__gt=F("id")),
        newest.annotate(n=Coalesce(Subquery(reply_count), 0), discussed=Exists(replies)),
        newest.annotate(place=Window(Rank(), **by_author)).filter(place__lte=2),
        newest.annotate(a=Window(Lag("score"), **by_author), b=Window(Sum("tip"), **by_author)),
        newest.annotate(kind=Case(When(score__gt=20, then=Value("hot")), default=Value("cold"))),
        posts.order_by("author", "-created", "id").distinct("author"),
        posts.annotate(month=TruncMonth("created")).values("month").annotate(Sum("tip")),
        posts.values(day=TruncDate("created"), year=ExtractYear("created")).annotate(Count("id")),
        posts.filter(score__gt=30)
        .values("id")
        .union(Comment.objects.values("post"))
        .order_by("id"),
        posts.values("id").annotate(names=ArrayAgg("tags__name", order_by="tags__name")),
        authors.annotate(latest=Subquery(own.values("title")[:1])).filter(
            ~Exists(own.filter(score=3))
        ),
        authors.annotate(n=Count("posts", filter=Q(posts__score__gt=9))).filter(n__gt=1),
        authors.annotate(titles=StringAgg("posts__title", ", ", order_by="posts__id", default="")),
        authors.annotate(
            label=Concat(Lower("name"), Value("#"), "id", output_field=models.TextField())
        ),
        authors.filter(settings__theme="dark", settings__has_key="size").order_by(
            Length("name"), "id"
        ),
        authors.filter(posts__isnull=True) | authors.exclude(id__in=posts.values("editor")),
        authors.prefetch_related(Prefetch("posts", newest[:2], to_attr="recent"), "posts__tags"),
    ]
    for page in pages:
        list(page)
    newest.filter(author__active=True).distinct().count()
    posts.filter(editor=None).exists()
    posts.aggregate(Avg("tip"), Max("created"), StdDev("score"))
    authors.annotate(n=Count("posts")).aggregate(Avg("n"))


with connection.schema_editor() as editor:
    for model in (Author, Tag, Post, Comment):
        editor.create_model(model)
with CaptureQueriesContext(connection) as captured:
    connection.cursor().execute(sys.argv[2])
    show_pages()
print(json.dumps([query["sql"] for query in captured[1:]]))
