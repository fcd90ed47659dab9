"""The dashboard over plain HTTP, with forms sent as a browser would send them."""

from urllib.parse import urlencode

import lxml.html

from tests.support.daemon import request


class Page:
    def __init__(self, response):
        self.response, self.status = response, response.status
        self.tree = lxml.html.document_fromstring(response.body or b"<p>")
        self.text = " ".join(" ".join(self.tree.itertext()).split())

    def rows(self):
        """The cells of every table."""
        return [[" ".join(" ".join(cell.itertext()).split()) for cell in row] for row in self.tree.iter("tr")]

    def mistakes(self):
        """What is shown beside each field that is marked as wrong."""
        wrong = self.tree.xpath("//*[@aria-invalid]")
        return {each.name: self.tree.get_element_by_id(each.get("aria-describedby")).text for each in wrong}

    def form(self, button):
        [form] = self.tree.xpath("//form[.//button[normalize-space() = $label]]", label=button)
        return form


class Dashboard:
    def __init__(self, daemon, token=None):
        self._url, self._token = daemon.admin_url, token or daemon.home.admin_token()

    def _send(self, target, body=None):
        headers = {
            "Authorization": f"Bearer {self._token}",
            "Content-Type": "application/x-www-form-urlencoded",
        }
        response = request(self._url + target, body, headers=headers)
        return self._send(response.headers["Location"]) if response.status == 303 else Page(response)

    def get(self, path, **query):
        return self._send(f"{path}?{urlencode(query)}" if query else path)

    def post(self, target, fields=()):
        return self._send(target, urlencode(fields).encode())

    def press(self, page, button, typed=None):
        form, typed = page.form(button), typed or {}
        assert typed.keys() <= set(form.inputs.keys()), "the form has no such field"
        [pressed] = form.xpath(".//button[normalize-space() = $label]", label=button)
        sent = [
            (name, value.removeprefix("\n"))  # as a browser does in a textarea
            for name, value in form.form_values()
            if name not in typed
        ]
        sent += [
            *typed.items(),
            *([(pressed.get("name"), pressed.get("value"))] if pressed.get("name") else []),
        ]
        return self.post(form.action, sent)
