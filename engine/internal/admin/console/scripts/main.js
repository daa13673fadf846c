document.body.append("Gannet");
