package mend

import (
	"errors"
	"fmt"

	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/engine/internal/replica"
)

// MakeAlone makes each copy its group's only voter. It changes none unless all can be.
func (n Node) MakeAlone(self mesh.ID, partitions int) error {
	var survivors []*replica.Survivor
	for _, group := range groupsOf(partitions) {
		s, err := n.findSurvivor(self, group)
		if err == nil {
			err = checkSound(s, group)
		}
		if err != nil {
			return fmt.Errorf("this node cannot go on alone, as %w; keep the other nodes' directories, and try one of them or restore a backup into a new cluster", err)
		}
		survivors = append(survivors, s)
	}
	for _, s := range survivors {
		if err := s.MakeAlone(); err != nil {
			return err
		}
	}
	return nil
}

// MakePartitionAlone is MakeAlone for one, even if that then needs a repair.
func (n Node) MakePartitionAlone(self mesh.ID, index int) error {
	s, err := n.findSurvivor(self, replica.GroupID(index))
	if err != nil {
		return fmt.Errorf("this node cannot be the only voter, as %w; try another node", err)
	}
	return s.MakeAlone()
}

func (n Node) findSurvivor(self mesh.ID, group replica.GroupID) (*replica.Survivor, error) {
	s, err := replica.FindSurvivor(n.dirOf(group), self)
	if errors.Is(err, replica.ErrEmpty) {
		return nil, fmt.Errorf("it has no copy of %s, or an empty one", nameOf(group))
	} else if err != nil {
		return nil, fmt.Errorf("its copy of %s cannot be read: %w", nameOf(group), err)
	}
	return s, nil
}

// checkSound reads all of the catalog, which no repair could mend afterwards.
func checkSound(s *replica.Survivor, group replica.GroupID) error {
	if group == replica.CatalogGroup {
		damage, err := replica.CheckValue(s.Dir)
		if err = errors.Join(append(damage, err)...); err != nil {
			return fmt.Errorf("its copy of the catalog is damaged: %w", err)
		}
	} else if s.Damaged {
		return fmt.Errorf("its copy of %s is damaged and has been set aside, which %s takes back if there is no better", group, surviveCommand(group))
	}
	return nil
}

func nameOf(group replica.GroupID) string {
	if group == replica.CatalogGroup {
		return "the catalog"
	}
	return group.String()
}

func surviveCommand(group replica.GroupID) string {
	if group == replica.CatalogGroup {
		return "'gannet store survive'"
	}
	return fmt.Sprintf("'gannet store survive --partition %d'", group)
}
