"""Build the package from the metadata in settings.ini."""

from configparser import ConfigParser
from pathlib import Path

from setuptools import find_namespace_packages, setup

parser = ConfigParser()
parser.read("settings.ini", encoding="utf-8")
settings = parser["DEFAULT"]
name = settings["lib_name"]

setup(
    name=name,
    version=settings["version"],
    description=settings["description"],
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    keywords=settings["keywords"].split(),
    author=settings["author"],
    license_expression=settings["license"],
    python_requires=f">={settings['min_python']}",
    install_requires=settings["requirements"].split(),
    extras_require={
        key.removesuffix("_requirements"): value.split()
        for key, value in settings.items()
        if key.endswith("_requirements")
    },
    packages=find_namespace_packages(
        include=[name, f"{name}.*"], exclude=["*.__pycache__"]
    ),
    package_data={"": ["py.typed", "*.html", "*.css"], f"{name}.data": ["*"]},
    entry_points={
        "console_scripts": [f"rkcnn-nb = {name}.cli.main:main"],
        "nbdev": [f"{name} = {name}._modidx:d"],
    },
)
