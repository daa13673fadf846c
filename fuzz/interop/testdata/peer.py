"""Paho for Python as a peer: peer.py HOST PORT PROTOCOL-LEVEL.

Each line of input is a JSON list of a function's name and its arguments, and
is answered by a line with the result.
"""

import base64
import json
import queue
import sys

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

# A property's name in JSON: its name in Paho, and how to convert it there and back.
PROPERTIES = {
    "contentType": ("ContentType", str, str),
    "correlationData": ("CorrelationData", str.encode, bytes.decode),
    "responseTopic": ("ResponseTopic", str, str),
    "isText": ("PayloadFormatIndicator", int, bool),
    "expirySeconds": ("MessageExpiryInterval", int, int),
    "user": ("UserProperty", lambda pairs: [tuple(pair) for pair in pairs], list),
}

host, port, protocol = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
received = queue.Queue()
client = Client(protocol=protocol, reconnect_on_failure=False)
client.on_message = lambda _client, _userdata, message: received.put(message)


def publish(message):
    properties = Properties(PacketTypes.PUBLISH) if protocol == MQTTv5 else None
    for key, (name, to_paho, _) in PROPERTIES.items():
        if key in message:
            setattr(properties, name, to_paho(message[key]))
    payload = base64.b64decode(message["payload"])
    client.publish(message["topic"], payload, message["qos"], message["retain"], properties).wait_for_publish()


def subscribe(topic_filter, qos):
    client.subscribe(topic_filter, qos)


def receive():
    message = received.get()
    properties = getattr(message, "properties", None)
    return {
        "topic": message.topic,
        "payload": base64.b64encode(message.payload).decode(),
        "qos": message.qos,
        "retain": bool(message.retain),
    } | {
        key: from_paho(getattr(properties, name))
        for key, (name, _, from_paho) in PROPERTIES.items()
        if hasattr(properties, name)
    }


client.connect(host, port)
while not client.is_connected():
    if failure := client.loop():
        sys.exit(f"connecting failed with code {failure}")
client.loop_start()
for line in sys.stdin:
    name, *arguments = json.loads(line)
    function = {"publish": publish, "subscribe": subscribe, "receive": receive}[name]
    print(json.dumps(function(*arguments)), flush=True)
